# Tasks that end without a worker, or wait for one without a place in the queue:
# continuations, and the tasks that stand for I/O operations.

cdef Scheduler scheduler_after(TaskCore task, executor):
    if executor is None and task.scheduler.executor_after is not None:
        executor = task.scheduler.executor_after()
    if executor is None:
        return task.scheduler
    if not isinstance(executor, Face):
        raise TypeError(f"executor must be one of fastexec's, not {type(executor).__name__}")
    return scheduler_of(executor)


cdef int follow(TaskCore task, TaskCore follower, token) except -1:
    """Lay a continuation dormant until the task is done."""
    cdef Scheduler scheduler = follower.scheduler
    cdef CancellationToken parent = None if token is None else checked_token(token, "token")
    cdef Debts debts
    if task.is_inherited() and not is_done(&task.job):
        raise RuntimeError(INHERITED_MESSAGE)
    # A drain admits what continues its own accepted work.
    cdef bint in_drain = scheduler.is_busy_here() or (
        scheduler is task.scheduler and not is_done(&task.job) and not is_exiting()
    )
    if is_exiting() and not may_extend_chain_at_exit(follower):
        raise scheduler.refusal()
    if task.scope is not None and scheduler is task.scheduler:
        task.scope.enlist(follower, True)
    follower.origin = task
    follower.link(parent)
    if not scheduler.lay_dormant(follower, in_drain):
        follower.disown()
        raise scheduler.refusal()
    follower.heed(parent)
    if not add_follower(task, follower):
        with Debts() as debts:
            pass_to(task, follower, debts)
    return 0


cdef bint add_follower(TaskCore task, TaskCore follower) except -1:
    """Return False if the task is done, so that the caller must pass its outcome on."""
    cdef dict followers = task.observe().followers
    followers[follower] = True
    fence()  # whoever ends either task then sees the entry, or this sees that it has ended
    if is_done(&task.job) or is_done(&follower.job):
        return not (followers.pop(follower, False) and is_done(&task.job))
    return True


cdef list lineage(TaskCore task):
    """The tasks that have to run for this one to be done, in their order."""
    cdef Mutex* mutex
    cdef list tasks = []
    while task is not None:
        tasks.append(task)
        mutex = task.scheduler.pool.mutex
        lock(mutex)
        task = task.origin if task.job.place == DORMANT else None
        unlock(mutex)
    return tasks[::-1]


cdef int pass_on_outcome(TaskCore task, Debts debts) except -1:
    """For whoever has ended a task: rouse its continuations, or end them as it ended."""
    cdef dict followers = task.observers.followers
    fence()
    for follower in list(followers):
        if followers.pop(follower, False):
            pass_to(task, follower, debts)
    return 0


cdef int pass_to(TaskCore task, TaskCore follower, Debts debts) except -1:
    if task.job.state == SUCCEEDED:
        return follower.scheduler.rouse(follower, (task.outcome,), debts)
    if task.job.state == FAILED:
        return end_without_worker(follower, QUEUED, FAILED, task.outcome, debts)
    return follower.request_cancel(
        task.own_token.record.reason, task.own_token.message(), True, debts
    )


cdef bint end_without_worker(
    TaskCore task, int64_t expected, int64_t state, outcome, Debts debts
) except -1:
    """Decide a task's outcome, if it is still in the expected state. Return whether it was."""
    cdef Pool* pool = &task.scheduler.pool
    cdef double now = monotonic()
    lock(pool.mutex)
    cdef bint decided = task.job.state == expected
    if decided:
        task.outcome = outcome
        if task.job.runner == NULL:
            withdraw_locked(pool, &task.job, state, now)
        else:  # its worker still holds it, and will drop the body's outcome
            decide_locked(&task.job, state, now)
            Py_INCREF(task)
        _origin = task.origin  # freed after the lock
        task.origin = None
    unlock(pool.mutex)
    if decided:
        debts.withdrawn.append(adopt(task.job.task))
    return decided


cdef bint claim_outside_job(TaskCore task) noexcept:
    cdef Mutex* mutex = task.scheduler.pool.mutex
    cdef double now = monotonic()
    lock(mutex)
    cdef bint claimed = task.job.state == QUEUED
    if claimed:
        task.job.started_at = now
        store(&task.job.state, RUNNING)
    unlock(mutex)
    return claimed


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
        Py_INCREF(self.task)  # as if a queue held it (invariant 3)
        store(&self.task.job.state, QUEUED)
        self.task.link(parent)
        self.task.heed(parent)

    def claim(self):
        """Return False if the task has been cancelled."""
        return claim_outside_job(self.task)

    def unclaim(self):
        """Nothing has come of the claim. A cancellation that came meanwhile now ends the task."""
        cdef Mutex* mutex = self.task.scheduler.pool.mutex
        lock(mutex)
        self.task.job.started_at = 0
        store(&self.task.job.state, QUEUED)
        token = self.task.own_token
        unlock(mutex)
        self.task.heed(token)

    def succeed(self, result):
        self.decide(SUCCEEDED, result)

    def fail(self, error):
        self.decide(FAILED, error)

    cdef int decide(self, int64_t state, outcome) except -1:
        cdef Debts debts
        with Debts() as debts:
            end_without_worker(self.task, RUNNING, state, outcome, debts)
        return 0
