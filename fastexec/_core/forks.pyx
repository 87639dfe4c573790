# Fork/join, and telling the pool that a task blocks.

def fork(worker, /, *args):
    """In a task: start `worker(token, *args)` as its child, and return the child's Task.

    The child has its priority, is cancelled with it, and is not charged to the queue's capacity.
    """
    cdef ThreadState thread = this_thread()
    cdef Worker forker = thread.worker
    cdef CancellationTokenEx parent = thread.token
    if forker is None or parent is None:
        raise RuntimeError("fork() must be called from the body of a task that runs on a thread")
    check_function(worker, "worker")
    cdef Scheduler scheduler = forker.scheduler
    cdef Pool* pool = forker.pool
    cdef TaskCore task = scheduler.new_task(worker, args)
    task.origin = <TaskCore>forker.job.task
    task.job.priority = forker.job.priority
    task.setting = snapshot_context(scheduler)
    if task.origin.scope is not None:
        task.origin.scope.enlist(task, True)
    task.link(parent)

    task.job.queued_at = monotonic()
    lock(pool.mutex)
    fork_locked(pool, &task.job, &forker.forks)
    Py_INCREF(task)
    cdef bint halted = pool.halted
    cdef bint lacks_thread = lacks_thread_locked(pool, 0)
    unlock(pool.mutex)

    task.heed(parent)
    if halted:
        task.cancel_now(BY_SHUTDOWN, SHUTDOWN_MESSAGE, True)
    elif lacks_thread:
        scheduler.staff()
    return task


cdef Job* helpable_locked(Job* awaited) noexcept:
    """The job that a worker may run while it waits for this one, or NULL (invariant 13)."""
    if awaited.state == QUEUED:
        return NULL if awaited.place == DORMANT or awaited.place == OUTSIDE else awaited
    if awaited.state != RUNNING or awaited.runner == NULL:
        return NULL
    # Forks from before it started may lie in front, but its own oldest is the largest job.
    cdef Job* job = awaited.runner.jobs.first
    for _ in range(MAX_FORKS_SEARCHED):
        if job == NULL or descends_from_locked(job.task, awaited.task):
            return job
        job = job.next
    return NULL


cdef enum:
    MAX_FORKS_SEARCHED = 16


cdef bint descends_from_locked(PyObject* task, PyObject* ancestor) noexcept:
    while task != <PyObject*>None and task != ancestor:
        task = <PyObject*>(<TaskCore>task).origin
    return task == ancestor


@cython.final
cdef class blocking:
    """A context manager for a stretch in which a task blocks. A spare worker covers for it.

    Outside a task of the native thread executor it does nothing.
    """

    cdef list entered

    def __cinit__(self):
        self.entered = []

    def __enter__(self):
        cdef Worker worker = worker_to_cover()
        if worker is not None:
            self.entered.append(<TaskCore>worker.job.task)
            worker.block()

    def __exit__(self, *exc_info):
        cdef Worker worker = worker_to_cover()
        # A generator may leave the block in another task, after the first has been unblocked.
        if worker is not None and <TaskCore>worker.job.task in self.entered:
            self.entered.remove(<TaskCore>worker.job.task)
            if worker.block_depth > 0:
                worker.unblock()


def may_run_long():
    """Have a spare worker cover for this task until its body returns. False if none can be had."""
    cdef Worker worker = worker_to_cover()
    if worker is None or worker.thread.token is None:
        return False
    if not worker.block():
        worker.unblock()
        return False
    return True


def managed_block(blocker):
    """Call `blocker.block()`, covered, until it returns True or `blocker.is_releasable()` does.

    Between calls, raise OperationCancelled if the current task has been cancelled.
    """
    if blocker.is_releasable():
        return
    token = current_token()
    with blocking():
        while True:
            token.throw_if_cancelled()
            if blocker.block() or blocker.is_releasable():
                return
