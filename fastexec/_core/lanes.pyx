# The C half of a task, and the four strict lanes that it waits in.

cdef enum:
    LANE_COUNT = 4

cdef enum:  # TaskState's values, after one for a task not yet accepted
    UNBORN = -1
    QUEUED
    RUNNING
    SUCCEEDED
    FAILED
    CANCELLED


cdef struct Job:
    # Guarded by the pool's lock. `state` is also read without it, so it is stored last.
    int64_t state
    Job* previous
    Job* next
    Parker* waiters  # woken when it is done, and again when its reply has run
    double queued_at
    double started_at  # 0 until it starts
    double finished_at
    bint owes_reply
    # Fixed before it is accepted
    int priority
    PyObject* task


cdef struct JobList:
    Job* first
    Job* last
    int64_t length


cdef inline void append_job(JobList* jobs, Job* job) noexcept nogil:
    job.previous = jobs.last
    job.next = NULL
    if jobs.last == NULL:
        jobs.first = job
    else:
        jobs.last.next = job
    jobs.last = job
    jobs.length += 1


cdef inline void remove_job(JobList* jobs, Job* job) noexcept nogil:
    if job.previous == NULL:
        jobs.first = job.next
    else:
        job.previous.next = job.next
    if job.next == NULL:
        jobs.last = job.previous
    else:
        job.next.previous = job.previous
    jobs.length -= 1


cdef struct Lanes:
    JobList by_priority[LANE_COUNT]
    int64_t length


cdef inline void enter_lane(Lanes* lanes, Job* job) noexcept nogil:
    append_job(&lanes.by_priority[job.priority], job)
    lanes.length += 1


cdef inline void leave_lane(Lanes* lanes, Job* job) noexcept nogil:
    remove_job(&lanes.by_priority[job.priority], job)
    lanes.length -= 1


cdef inline Job* most_urgent(Lanes* lanes) noexcept nogil:
    """The oldest job of the highest lane that has one. The lanes must not be empty."""
    cdef int priority = LANE_COUNT - 1
    while lanes.by_priority[priority].first == NULL:
        priority -= 1
    return lanes.by_priority[priority].first


cdef inline bint is_done(Job* job) noexcept nogil:
    return load(&job.state) >= SUCCEEDED
