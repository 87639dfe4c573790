# Fork/join: child tasks, and which of them a joining worker may run.

def fork(worker, /, *args):
    """In a task: start `worker(token, *args)` as its child, and return the child's Task.

    The child has its priority, is cancelled with it, and does not count towards `queue_capacity`.
    Raises RuntimeError outside the body of a task that runs on a thread.
    """
    cdef ThreadState thread = this_thread()
    cdef Worker forker = <Worker>thread.worker
    cdef CancellationTokenEx parent = <CancellationTokenEx>thread.token
    if forker is None or parent is None:
        raise RuntimeError("fork() must be called from the body of a task that runs on a thread")
    check_function(worker, "worker")
    cdef Pool* pool = forker.pool
    cdef TaskCore task = forker.scheduler.numbered_task(worker, args, next_fork_id(forker))
    task.origin = <TaskCore>forker.job.task
    task.job.priority = forker.job.priority
    task.call_state = snapshot_context(forker.scheduler)
    if task.origin.scope is not None:
        (<Scope>task.origin.scope).add(task, True)
    task.link(parent)

    task.job.queued_at = monotonic()
    if push_privately(forker, task):
        task.check_parent(parent)
        return task

    lock(pool.mutex)
    fork_locked(pool, &task.job, &forker.deque)
    Py_INCREF(task)
    cdef bint halted = pool.halted
    cdef bint lacks_thread = lacks_thread_locked(pool, 0)
    unlock(pool.mutex)

    task.check_parent(parent)
    if halted:
        task.cancel_now(BY_SHUTDOWN, SHUTDOWN_MESSAGE, True)
    elif lacks_thread:
        forker.scheduler.spawn_workers()
    return task


cdef inline int64_t next_fork_id(Worker forker) noexcept:
    """Workers take them in blocks, as they would otherwise all write to one counter."""
    if forker.last_fork_id % FORK_IDS_AT_ONCE == 0:
        forker.last_fork_id = add(&tasks_made, 2 * FORK_IDS_AT_ONCE) - FORK_IDS_AT_ONCE
        forker.last_fork_id -= forker.last_fork_id % FORK_IDS_AT_ONCE
    forker.last_fork_id += 1
    return forker.last_fork_id


cdef inline bint push_privately(Worker forker, TaskCore task) noexcept:
    if not forker.deque.is_forking:
        return False
    take_latch(&forker.deque.latch)
    cdef bint pushed = push_private_latched(&forker.deque, &task.job)
    if pushed:
        Py_INCREF(task)  # the queue's reference (invariant 3)
    release_latch(&forker.deque.latch)
    return pushed


cdef Job* helpable_locked(Pool* pool, Job* awaited) noexcept:
    """The job that a worker may run while it waits for this one, or NULL (invariant 13)."""
    if awaited.state == QUEUED:
        return NULL if awaited.place in (DORMANT, PAUSED, OUTSIDE) else awaited
    if awaited.state != RUNNING or awaited.deque == NULL:
        return NULL
    if awaited.deque.is_forking:
        share_locked(pool, awaited.deque)
    # Other tasks' forks may come first. Take the awaited job's oldest, which is likely the largest.
    cdef Job* job = awaited.deque.jobs.first
    for _ in range(MAX_FORKS_SEARCHED):
        if job == NULL or descends_from_locked(job.task, awaited.task):
            return job
        job = job.next
    return NULL


cdef enum:
    MAX_FORKS_SEARCHED = 16
    FORK_IDS_AT_ONCE = 256


cdef bint descends_from_locked(PyObject* task, PyObject* ancestor) noexcept:
    while task != <PyObject*>None and task != ancestor:
        task = <PyObject*>(<TaskCore>task).origin
    return task == ancestor
