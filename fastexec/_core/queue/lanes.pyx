# The C half of a task, and the places where it waits: four strict lanes, and workers' deques.

cdef enum:
    LANE_COUNT = 4

cdef enum:  # TaskState's values, after one for a task not yet accepted
    NEW = -1
    QUEUED
    RUNNING
    SUCCEEDED
    FAILED
    CANCELLED

cdef enum:  # the place of a QUEUED job
    IN_LANE
    IN_DEQUE  # in the deque of the worker that forked it
    PRIVATE  # queued or running, and known only to the worker that forked it: see forks.pyx
    PAUSED  # between two attempts
    DELAYED  # due, and waiting for room in its lane
    DORMANT  # a continuation, waiting for another task
    OUTSIDE  # no worker will run it, and it is in no list: an I/O operation, for one

cdef enum:  # what has been asked of a running job's worker process
    LET_RUN
    KILL_AFTER_GRACE
    KILL

cdef enum:  # when a job's failure is logged
    IF_UNREAD
    AT_ONCE  # a trigger's callback, whose outcome nobody reads
    NEVER


cdef struct JobList:
    Job* first
    Job* last
    int64_t length


cdef struct Job:
    # Guarded by the pool's lock. `state` is also read without it, so it is stored last.
    int64_t state
    JobList* in_list
    Job* previous
    Job* next
    Parker* waiters  # woken when it is done, and again when its reply has run
    Deque* deque  # while it runs: its worker's deque, where its forks go
    double queued_at
    double started_at  # 0 until it starts
    double finished_at
    uint8_t place
    uint8_t reply_pending
    uint8_t stop_request
    uint8_t logs_failure  # any thread may set it to NEVER
    # Fixed before it is accepted. They are bytes since larger jobs cost a burst more page faults.
    uint8_t priority
    uint8_t dispatch
    uint8_t is_standard  # made by fastexec.futures: see invariant 11
    uint8_t generation  # of the process that it was made in
    PyObject* task
    Loop* loop  # if it is a parallel loop: see loops.pyx


cdef inline void append_job(JobList* jobs, Job* job) noexcept nogil:
    job.in_list = jobs
    job.previous = jobs.last
    job.next = NULL
    if jobs.last == NULL:
        jobs.first = job
    else:
        jobs.last.next = job
    jobs.last = job
    jobs.length += 1


cdef inline void remove_job(Job* job) noexcept nogil:
    cdef JobList* jobs = job.in_list
    if job.previous == NULL:
        jobs.first = job.next
    else:
        job.previous.next = job.next
    if job.next == NULL:
        jobs.last = job.previous
    else:
        job.next.previous = job.previous
    jobs.length -= 1


cdef inline void move_job(Job* job, JobList* jobs) noexcept nogil:
    remove_job(job)
    append_job(jobs, job)


cdef inline bint is_done(Job* job) noexcept nogil:
    return load(&job.state) >= SUCCEEDED


cdef struct Lanes:
    JobList by_priority[LANE_COUNT]
    int64_t length


cdef inline void enter_lane(Lanes* lanes, Job* job) noexcept nogil:
    job.place = IN_LANE
    append_job(&lanes.by_priority[job.priority], job)
    lanes.length += 1


cdef inline Job* most_urgent(Lanes* lanes) noexcept nogil:
    """The oldest job of the highest lane that has one, or NULL."""
    cdef int priority = LANE_COUNT - 1
    while priority > 0 and lanes.by_priority[priority].first == NULL:
        priority -= 1
    return lanes.by_priority[priority].first


cdef struct Deque:
    JobList jobs
    Deque* next
    Py_hash_t affinity  # of its worker's latest process task, or 0
    bint is_forking  # whether it may have private jobs. Only its worker changes this.
    double joined_loop_at  # these two belong to its worker's thread
    double left_loop_at
    # Guarded by the latch
    int64_t latch
    bint must_share
    JobList private_forks
    JobList private_held
    int64_t submitted  # since it last shared
    int64_t ended[CANCELLED + 1]
    # Written by its worker with the pool's lock or the latch, and so read with both
    Durations queue_waits
    Durations run_times


cdef inline void count_times(Deque* deque, Job* job) noexcept nogil:
    count_duration(&deque.queue_waits, job.started_at - job.queued_at)
    count_duration(&deque.run_times, job.finished_at - job.started_at)


cdef struct Deques:
    Deque orphans  # left by workers that retired; the workers' own deques are chained to it
    int64_t by_priority[LANE_COUNT]
    int64_t length


cdef inline void count_in_deques(Deques* deques, Job* job, int change) noexcept nogil:
    deques.by_priority[job.priority] += change
    deques.length += change


cdef void add_deque(Deques* deques, Deque* added) noexcept nogil:
    added.next = deques.orphans.next
    deques.orphans.next = added


cdef void remove_deque(Deques* deques, Deque* removed) noexcept nogil:
    cdef Deque* before = &deques.orphans
    while before.next != removed:
        before = before.next
    before.next = removed.next
    add_durations(&deques.orphans.queue_waits, &removed.queue_waits)
    add_durations(&deques.orphans.run_times, &removed.run_times)
    while removed.jobs.first != NULL:
        move_job(removed.jobs.first, &deques.orphans.jobs)


cdef Job* best_in_deques(Deques* deques, Deque* own) noexcept nogil:
    """A worker's own newest fork or else the oldest of another's, the more urgent first."""
    cdef Job* best = own.jobs.last
    cdef Job* oldest
    cdef Deque* other = &deques.orphans
    while other != NULL:
        oldest = other.jobs.first
        if oldest != NULL and (
            best == NULL
            or oldest.priority > best.priority
            or (
                oldest.priority == best.priority
                and best.in_list != &own.jobs
                and oldest.queued_at < best.queued_at
            )
        ):
            best = oldest
        other = other.next
    return best
