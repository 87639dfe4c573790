# Accepting a continuation: a task that waits for another without a place in the queue.

cdef Scheduler scheduler_after(TaskCore task, executor):
    cdef Scheduler own = <Scheduler>task.owner
    if executor is None and own.executor_after is not None:
        executor = own.executor_after()
    if executor is None:
        return own
    if not isinstance(executor, ExecutorBase):
        raise TypeError(f"executor must be one of fastexec's, not {type(executor).__name__}")
    return scheduler_of(executor)


cdef int follow(TaskCore task, TaskCore follower, token) except -1:
    """Accept a continuation, and keep it dormant until the task is done."""
    cdef Scheduler scheduler = <Scheduler>follower.owner
    cdef CancellationToken parent = None if token is None else checked_token(token, "token")
    cdef PendingCallbacks pending
    task.check_awaitable()
    # An executor that is draining still accepts continuations of the work that it has accepted.
    cdef bint in_drain = scheduler.is_busy_here() or (
        scheduler is task.owner and not is_done(&task.job) and not is_exiting()
    )
    if is_exiting() and not may_extend_chain_at_exit(follower):
        raise scheduler.refusal()
    if task.scope is not None and scheduler is task.owner:
        (<Scope>task.scope).add(follower, True)
    follower.origin = task
    follower.link(parent)
    if not scheduler.add_dormant(follower, in_drain):
        follower.undo_links()
        raise scheduler.refusal()
    follower.check_parent(parent)
    if not add_follower(task, follower):
        with PendingCallbacks() as pending:
            pass_to(task, follower, pending)
    return 0


cdef list lineage(TaskCore task):
    """The tasks that have to run for this one to be done, in their order."""
    cdef Mutex* mutex
    cdef list tasks = []
    while task is not None:
        tasks.append(task)
        mutex = pool_of(task).mutex
        lock(mutex)
        task = task.origin if task.job.place == DORMANT else None
        unlock(mutex)
    return tasks[::-1]
