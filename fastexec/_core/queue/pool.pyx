# The scheduler's state, and one named function for each change to it.

cdef enum:
    UNBOUNDED = -1

cdef enum Admission:
    ACCEPTED
    NEEDS_THREAD
    FULL
    CLOSED


cdef struct Pool:
    Mutex* mutex  # guards all but the atomic spin credits. Spinners read counts as mere hints.

    int64_t worker_count
    int64_t capacity
    int64_t min_workers
    int64_t max_spares

    Lanes lanes
    Deques deques
    JobList delayed
    JobList dormant
    JobList paused
    JobList held  # started, and their workers have not finished with them
    int64_t blocked  # how many of those are waiting, and have given up their slots
    int64_t helping  # and how many are running another job inside themselves
    int64_t replies_pending

    int64_t forkers  # how many deques may have private jobs
    bint wants_forks  # what those were last told
    int64_t loops  # in the lanes
    int64_t open_loops  # how many of those have workers
    int64_t open_loops_by_priority[LANE_COUNT]
    int64_t loop_slots  # taken by loops' workers, beyond those of held jobs

    int64_t submitted
    int64_t rejected
    int64_t retries
    int64_t restarts
    int64_t ended[CANCELLED + 1]  # by final state
    double latest_duration

    int64_t threads  # registered and not retired
    int64_t leaving  # retired, and still cleaning up
    int64_t searching  # woken, and yet to look at the lanes
    Parker* sleepers
    Parker* room_waiters
    Parker* idle_waiters  # also woken when it is quiet, and when the last thread has left

    bint closed  # accepts nothing
    bint halted  # starts nothing
    bint is_broken  # fails every job

    int64_t worker_spin_credit
    int64_t waiter_spin_credit


# Queries

cdef inline int64_t slots_locked(Pool* pool) noexcept nogil:
    """How many jobs may be held at once. Each blocked one adds a slot for a spare worker."""
    return pool.worker_count + min(pool.blocked, pool.max_spares)


cdef inline int64_t used_slots_locked(Pool* pool) noexcept nogil:
    return pool.held.length - pool.helping + pool.loop_slots


cdef inline int64_t free_slots_locked(Pool* pool) noexcept nogil:
    return max(slots_locked(pool) - used_slots_locked(pool), 0)


cdef inline int64_t runnable_locked(Pool* pool) noexcept nogil:
    return pool.lanes.length + pool.deques.length


cdef inline bint can_start_locked(Pool* pool) noexcept nogil:
    return runnable_locked(pool) > 0 and free_slots_locked(pool) > 0 and not pool.halted


cdef inline bint has_room_locked(Pool* pool) noexcept nogil:
    return (
        pool.capacity == UNBOUNDED
        or pool.lanes.length - pool.open_loops - free_slots_locked(pool) < pool.capacity
    )


cdef inline bint lacks_thread_locked(Pool* pool, int64_t arriving) noexcept nogil:
    """Whether the jobs that may run now, with `arriving` more, outnumber the threads."""
    cdef int64_t jobs = used_slots_locked(pool) + runnable_locked(pool) + arriving
    return pool.threads < min(jobs, slots_locked(pool)) and not pool.halted


cdef inline bint is_quiet_locked(Pool* pool) noexcept nogil:
    """Whether it has no work, apart from continuations that wait for other tasks."""
    cdef int64_t jobs = runnable_locked(pool) + pool.paused.length + pool.held.length
    return jobs + pool.replies_pending == 0


cdef inline bint is_idle_locked(Pool* pool) noexcept nogil:
    return is_quiet_locked(pool) and pool.dormant.length == 0


# Wake-ups

cdef inline void wake_worker_locked(Pool* pool) noexcept nogil:
    """Keep invariant 6. One worker is woken at a time; it wakes the next if work is left."""
    if pool.searching == 0 and pool.sleepers != NULL and can_start_locked(pool):
        pool.searching += 1
        wake_one_locked(&pool.sleepers)


cdef void wake_all_workers_locked(Pool* pool) noexcept nogil:
    while pool.sleepers != NULL:
        pool.searching += 1
        wake_one_locked(&pool.sleepers)


cdef inline void notify_locked(Pool* pool) noexcept nogil:
    """Wake every thread that can now go on. Each change of load or slots ends with this."""
    cdef Job* job
    while pool.delayed.first != NULL and has_room_locked(pool):
        job = pool.delayed.first
        remove_job(job)
        enqueue_locked(pool, job)
    if pool.forkers:
        update_demand_locked(pool)
    wake_worker_locked(pool)
    if pool.room_waiters != NULL and (pool.closed or has_room_locked(pool)):
        wake_all_locked(&pool.room_waiters)
    if pool.idle_waiters != NULL and is_quiet_locked(pool):
        wake_all_locked(&pool.idle_waiters)


# A job's life

cdef inline Admission admit_locked(Pool* pool, Job* job, bint may_spawn) noexcept nogil:
    if pool.closed:
        return CLOSED
    if not has_room_locked(pool):
        return FULL
    if pool.threads == 0 or (may_spawn and lacks_thread_locked(pool, 1)):
        return NEEDS_THREAD
    enqueue_locked(pool, job)
    store(&job.state, QUEUED)
    if job.loop == NULL:
        wake_worker_locked(pool)
    else:  # not along a chain, which a searcher that waits for the GIL would hold up
        pool.loops += 1
        wake_all_workers_locked(pool)
        notify_locked(pool)
    return ACCEPTED


cdef inline void enqueue_locked(Pool* pool, Job* job) noexcept nogil:
    enter_lane(&pool.lanes, job)
    count_in_locked(pool, job)


cdef inline void count_in_locked(Pool* pool, Job* job) noexcept nogil:
    pool.submitted += 1
    pool.replies_pending += job.reply_pending


cdef inline void fork_locked(Pool* pool, Job* job, Deque* deque) noexcept nogil:
    start_forking_locked(pool, deque)
    job.place = IN_DEQUE
    append_job(&deque.jobs, job)
    count_in_deques(&pool.deques, job, 1)
    count_in_locked(pool, job)
    store(&job.state, QUEUED)
    wake_worker_locked(pool)


cdef void add_dormant_locked(Pool* pool, Job* job) noexcept nogil:
    job.place = DORMANT
    append_job(&pool.dormant, job)
    store(&job.state, QUEUED)


cdef void release_locked(Pool* pool, Job* job) noexcept nogil:
    """Send a dormant job to its lane: now, or as soon as there is room."""
    job.place = DELAYED
    move_job(job, &pool.delayed)
    notify_locked(pool)


cdef inline void unqueue_locked(Pool* pool, Job* job) noexcept nogil:
    remove_job(job)
    if job.place == IN_LANE:
        pool.lanes.length -= 1
        pool.loops -= job.loop != NULL
    elif job.place == IN_DEQUE:
        count_in_deques(&pool.deques, job, -1)
    elif job.place != PAUSED:
        count_in_locked(pool, job)


cdef inline Job* choose_locked(Pool* pool, Deque* own) noexcept nogil:
    """The most urgent runnable job. Deques go before lanes, since their parents have started."""
    cdef Job* queued = most_urgent(&pool.lanes)
    if pool.deques.length == 0:
        return queued
    cdef Job* forked = best_in_deques(&pool.deques, own)
    return queued if queued != NULL and queued.priority > forked.priority else forked


cdef inline void start_locked(Pool* pool, Job* job, Deque* deque, double now) noexcept nogil:
    unqueue_locked(pool, job)
    append_job(&pool.held, job)
    job.deque = deque
    job.started_at = max(now, job.queued_at)  # `now` was read before the lock was taken
    store(&job.state, RUNNING)


cdef inline void decide_locked(Job* job, int64_t state, double now) noexcept nogil:
    job.finished_at = max(now, job.queued_at)
    store(&job.state, state)
    wake_all_locked(&job.waiters)


cdef inline void complete_locked(Pool* pool, Job* job) noexcept nogil:
    remove_job(job)
    pool.ended[job.state] += 1
    pool.latest_duration = job.finished_at - job.started_at
    count_times(job.deque, job)


cdef void pause_locked(Pool* pool, Job* job) noexcept nogil:
    """Take a running job from its worker, to be tried again. It counts as queued meanwhile."""
    move_job(job, &pool.paused)
    job.place = PAUSED
    job.deque = NULL
    job.started_at = 0
    job.stop_request = LET_RUN
    pool.retries += 1
    store(&job.state, QUEUED)


cdef void resume_locked(Pool* pool, Job* job, double now) noexcept nogil:
    """It was admitted long ago, so it needs no room."""
    if job.state == QUEUED and job.place == PAUSED:
        remove_job(job)
        job.queued_at = now
        enter_lane(&pool.lanes, job)
        notify_locked(pool)


cdef void withdraw_locked(Pool* pool, Job* job, int64_t state, double now) noexcept nogil:
    """End a job that no worker has started."""
    if job.place != OUTSIDE:
        unqueue_locked(pool, job)
        pool.ended[state] += 1
    decide_locked(job, state, now)
    notify_locked(pool)


cdef void take_out_locked(Pool* pool, Job* job) noexcept nogil:
    """Hand a queued job, which has no reply, over to the program."""
    unqueue_locked(pool, job)
    pool.ended[CANCELLED] += 1
    job.place = OUTSIDE
    notify_locked(pool)


cdef void replied_locked(Pool* pool, Job* job) noexcept nogil:
    job.reply_pending = False
    pool.replies_pending -= 1
    wake_all_locked(&job.waiters)
    notify_locked(pool)


cdef void block_locked(Pool* pool) noexcept nogil:
    pool.blocked += 1
    notify_locked(pool)


cdef void unblock_locked(Pool* pool) noexcept nogil:
    pool.blocked -= 1


# A thread's life

cdef bint register_thread_locked(Pool* pool, Deque* own) noexcept nogil:
    """Count a new thread in, unless others have filled the slots while it started."""
    if pool.threads >= slots_locked(pool):
        return False
    add_deque(&pool.deques, own)
    pool.threads += 1
    return True


cdef inline void retire_locked(Pool* pool, Deque* own) noexcept nogil:
    if own.is_forking:  # a reply has joined a task that forked
        stop_forking_locked(pool, own)
    remove_deque(&pool.deques, own)
    pool.threads -= 1
    pool.leaving += 1


cdef void leave_locked(Pool* pool) noexcept nogil:
    pool.leaving -= 1
    if pool.threads + pool.leaving == 0:
        wake_all_locked(&pool.idle_waiters)


# The pool's life

cdef void resize_locked(Pool* pool, int64_t worker_count) noexcept nogil:
    pool.worker_count = worker_count
    wake_all_workers_locked(pool)  # so that surplus workers notice, and retire
    notify_locked(pool)


cdef void close_locked(Pool* pool, bint halt) noexcept nogil:
    pool.closed = True
    pool.halted |= halt
    wake_all_workers_locked(pool)
    notify_locked(pool)


cdef void reset_inherited_pool(Pool* pool) noexcept nogil:
    """After fork(), keep only the settings. The threads are gone, and the jobs are the parent's."""
    cdef Pool inherited = pool[0]
    memset(pool, 0, sizeof(Pool))
    pool.mutex = inherited.mutex
    pool.worker_count = inherited.worker_count
    pool.capacity = inherited.capacity
    pool.min_workers = inherited.min_workers
    pool.max_spares = inherited.max_spares
    pool.closed = inherited.closed
    pool.is_broken = inherited.is_broken
