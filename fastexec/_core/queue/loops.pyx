# Parallel loops: jobs whose chunks are C calls, which many workers run at once (invariant 17).
#
# A loop stays in its lane for as long as it has chunks left, and so keeps drawing workers. The last
# to leave it holds the job, and ends it like any other. tests/protocol/loops.pml has the model.

ctypedef int (*Kernel)(void* data, size_t start, size_t stop) noexcept nogil


cdef struct Loop:
    # Fixed
    Kernel kernel
    void* data
    int64_t count
    int64_t grain
    double time_limit
    const int64_t* cancel_flags[2]  # its token's, and its parent's
    # Guarded by the pool's lock
    double deadline  # set as it first starts
    int64_t workers
    bint is_closed  # it has left its lane
    # Atomic
    int64_t code  # what the first chunk to fail returned
    char[64] _before  # every chunk writes `next`, so it has a cache line to itself
    int64_t next
    char[64] _after


cdef inline bint must_stop(Loop* loop) noexcept nogil:
    if load(&loop.code) or load(loop.cancel_flags[0]) or load(loop.cancel_flags[1]):
        return True
    return loop.deadline != INFINITY and monotonic() >= loop.deadline


cdef inline bint run_chunk(Loop* loop) noexcept nogil:
    """Return False if there was none to run."""
    if must_stop(loop):
        return False
    cdef int64_t start = add(&loop.next, loop.grain) - loop.grain
    if start >= loop.count:
        return False
    cdef int code = loop.kernel(loop.data, start, min(start + loop.grain, loop.count))
    if code != 0:
        replace(&loop.code, 0, code)
    return True


cdef inline bint is_outranked(Pool* pool, int priority) noexcept nogil:
    """A hint, read without the lock."""
    cdef int lane
    for lane in range(priority + 1, LANE_COUNT):
        if load(&pool.lanes.by_priority[lane].length) or load(&pool.deques.by_priority[lane]):
            return True
    return False


cdef inline void set_deadline(Loop* loop, double now) noexcept nogil:
    loop.deadline = min(loop.deadline, now + loop.time_limit)


cdef void join_loop_locked(Pool* pool, Job* job, double now) noexcept nogil:
    if job.loop.workers == 0:
        set_deadline(job.loop, now)
        job.started_at = job.started_at or max(now, job.queued_at)
        count_open_loop_locked(pool, job, 1)
        store(&job.state, RUNNING)
    if pool.is_broken:
        replace(&job.loop.code, 0, -1)
    job.loop.workers += 1
    pool.loop_slots += 1
    notify_locked(pool)


cdef bint leave_loop_locked(Pool* pool, Job* job, Deque* own) noexcept nogil:
    """Return True if this worker now holds the job, and must end it."""
    cdef Loop* loop = job.loop
    if not loop.is_closed and (load(&loop.next) >= loop.count or must_stop(loop)):
        loop.is_closed = True
        count_open_loop_locked(pool, job, -1)
        unqueue_locked(pool, job)
        append_job(&pool.held, job)
        pool.loop_slots -= 1  # being held takes one of its workers' slots
    loop.workers -= 1
    if loop.is_closed and loop.workers == 0:
        job.deque = own
        return True
    pool.loop_slots -= 1
    if loop.workers == 0:  # all have gone to more urgent work, so a canceller may withdraw it
        count_open_loop_locked(pool, job, -1)
        store(&job.state, QUEUED)
    return False


cdef inline void count_open_loop_locked(Pool* pool, Job* job, int change) noexcept nogil:
    pool.open_loops_by_priority[job.priority] += change
    pool.open_loops += change
