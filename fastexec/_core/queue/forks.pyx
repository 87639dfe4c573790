# Private forks: a worker pushes, starts and ends its own without the pool's lock (invariant 16).
#
# A private job is in none of the pool's lists or counts. Whoever needs it there shares it first,
# and from then on it is a job like any other. tests/protocol/forks.pml has the model.

# By the deque's own worker

cdef inline bint push_private_latched(Deque* own, Job* job) noexcept nogil:
    """Return False if another worker could start it, so that it has to go to the pool."""
    if own.must_share:
        return False
    job.place = PRIVATE
    append_job(&own.private_forks, job)
    own.submitted += 1
    store(&job.state, QUEUED)
    return True


cdef inline bint start_private_latched(Deque* own, Job* job, double now) noexcept nogil:
    if load_byte(&job.place) != PRIVATE or job.in_list != &own.private_forks:
        return False
    move_job(job, &own.private_held)
    job.deque = own
    job.started_at = now
    store(&job.state, RUNNING)
    return True


cdef inline void end_private_latched(
    Deque* own, Job* job, int64_t state, double now
) noexcept nogil:
    """Nobody waits for it, since a waiter would have shared it."""
    remove_job(job)
    job.finished_at = now
    own.ended[state] += 1
    count_times(own, job)
    store(&job.state, state)
    store_byte(&job.place, IN_DEQUE)  # last, since claim_locked() takes no latch once it sees this


cdef void start_forking_locked(Pool* pool, Deque* own) noexcept nogil:
    """With each fork that goes to the pool. Its ancestors, and older forks, go there first."""
    if own.is_forking:
        share_locked(pool, own)
    else:
        own.is_forking = True
        own.must_share = pool.wants_forks
        pool.forkers += 1
    update_demand_locked(pool)


cdef void stop_forking_locked(Pool* pool, Deque* own) noexcept nogil:
    share_locked(pool, own)
    own.is_forking = False
    pool.forkers -= 1


# By anyone

cdef void share_locked(Pool* pool, Deque* deque) noexcept nogil:
    cdef Job* job
    cdef int state
    take_latch(&deque.latch)
    deque.must_share = pool.wants_forks
    while deque.private_forks.first != NULL:
        job = deque.private_forks.first
        move_job(job, &deque.jobs)
        count_in_deques(&pool.deques, job, 1)
        store_byte(&job.place, IN_DEQUE)
    while deque.private_held.first != NULL:
        job = deque.private_held.first
        move_job(job, &pool.held)
        pool.helping += 1
        store_byte(&job.place, IN_DEQUE)
    pool.submitted += deque.submitted
    deque.submitted = 0
    for state in range(SUCCEEDED, CANCELLED + 1):
        pool.ended[state] += deque.ended[state]
        deque.ended[state] = 0
    release_latch(&deque.latch)


cdef inline void share_all_locked(Pool* pool) noexcept nogil:
    cdef Deque* deque = pool.deques.orphans.next if pool.forkers else NULL
    while deque != NULL:
        if deque.is_forking:
            share_locked(pool, deque)
        deque = deque.next


cdef inline void claim_locked(Pool* pool, Job* job) noexcept nogil:
    """Call it before touching a job that may be a fork."""
    if load_byte(&job.place) == PRIVATE:
        share_all_locked(pool)


cdef inline bint could_take_forks_locked(Pool* pool) noexcept nogil:
    """A loop's workers would leave it for a more urgent fork."""
    return free_slots_locked(pool) > 0 or pool.loops > 0 or pool.halted


cdef void update_demand_locked(Pool* pool) noexcept nogil:
    cdef Deque* deque = pool.deques.orphans.next
    if pool.wants_forks == could_take_forks_locked(pool):
        return
    pool.wants_forks = not pool.wants_forks
    if pool.wants_forks:
        share_all_locked(pool)
        return
    while deque != NULL:
        take_latch(&deque.latch)
        deque.must_share = False
        release_latch(&deque.latch)
        deque = deque.next
