# Tasks that no worker runs, such as those that stand for I/O operations.

@cython.final
cdef class Promise:
    """The right to decide a task that no worker runs.

    Until it is claimed the task is queued, and cancelling ends it. While it is claimed the task
    is running, and cancelling only signals its token.
    """

    cdef readonly TaskCore task

    def __cinit__(self, Scheduler scheduler, int priority, CancellationToken parent):
        self.task = scheduler.new_task(None, ())
        self.task.job.priority = priority
        self.task.job.place = OUTSIDE
        self.task.job.queued_at = monotonic()
        store(&self.task.job.state, QUEUED)
        self.task.link(parent)
        self.task.check_parent(parent)

    def claim(self):
        """Return False if the task has been cancelled."""
        return self.task.owner.claim(self.task)

    def unclaim(self):
        """Nothing has come of the claim. A cancellation that came meanwhile now ends the task."""
        cdef Mutex* mutex = pool_of(self.task).mutex
        lock(mutex)
        self.task.job.started_at = 0
        store(&self.task.job.state, QUEUED)
        token = self.task.own_token
        unlock(mutex)
        self.task.check_parent(token)

    def succeed(self, result):
        self.decide(SUCCEEDED, result)

    def fail(self, error):
        self.decide(FAILED, error)

    cdef int decide(self, int64_t state, outcome) except -1:
        cdef PendingCallbacks pending
        with PendingCallbacks() as pending:
            self.task.owner.end_without_worker(self.task, RUNNING, state, outcome, pending)
        return 0
