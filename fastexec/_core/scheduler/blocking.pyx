# Telling the pool that a task blocks, so that a spare worker takes its place.

@cython.final
cdef class blocking:
    """A context manager for code in which a task blocks. A spare worker takes the task's place.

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
    """Have a spare worker take this task's place until its body returns. False if none can."""
    cdef Worker worker = worker_to_cover()
    if worker is None or worker.thread.token is None:
        return False
    if not worker.block():
        worker.unblock()
        return False
    return True


def has_no_spare():
    """Whether this is a worker whose place no spare would take, if it blocked now."""
    cdef Worker worker = worker_to_cover()
    return worker is not None and load(&worker.pool.blocked) >= worker.pool.max_spares


def managed_block(blocker):
    """Call `blocker.block()` inside blocking(), until it or `blocker.is_releasable()` is true.

    Raises OperationCancelled, between calls, if the current task has been cancelled.
    """
    if blocker.is_releasable():
        return
    token = current_token()
    with blocking():
        while True:
            token.throw_if_cancelled()
            if blocker.block() or blocker.is_releasable():
                return
