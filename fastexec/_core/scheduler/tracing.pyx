# Telling a scheduler's trace, if it has one, of each body that has run.

def swap_trace(Scheduler scheduler, expected, trace):
    """Return False, and change nothing, if its trace is not the expected one."""
    lock(scheduler.pool.mutex)
    cdef bint is_expected = scheduler.trace is expected
    if is_expected:
        scheduler.trace = trace  # the caller still holds the old one
        store(&scheduler.is_tracing, trace is not None)
    unlock(scheduler.pool.mutex)
    return is_expected


cdef object trace_of(Scheduler scheduler):
    if not load(&scheduler.is_tracing):
        return None
    lock(scheduler.pool.mutex)
    trace = scheduler.trace
    unlock(scheduler.pool.mutex)
    return trace


def trace_here():
    """The trace of this worker's scheduler, or None."""
    cdef Worker worker = current_worker()
    return None if worker is None else trace_of(worker.scheduler)


cdef int record_run(Worker worker, TaskCore task, int64_t state) except -1:
    cdef double start = task.job.started_at
    if task.job.loop != NULL:  # this worker's part of it, so that its track has no overlap
        start = max(start, worker.deque.joined_loop_at)
    trace = trace_of(worker.scheduler)
    if trace is not None:
        facts = {
            "id": task.id,
            "priority": PRIORITIES[task.job.priority].name,
            "state": "RETRIED" if state == QUEUED else STATES[state].name,
            "queue_wait_us": round((task.job.started_at - task.job.queued_at) * 1e6),
        }
        event = name_of(task), "task", start, monotonic(), facts
        call_logged(trace.add, event, logger, "%r could not be traced")
    return 0
