# The submit methods. They are compiled, since a Python frame would cost a third of a task.
#
# These classes have no cdef methods. A Python subclass with several of them as bases may be
# built by any one's constructor, and would get that one's method table.

@cython.no_gc_clear
cdef class Face:
    """An executor's hold on its scheduler. Dropping it lets the accepted work drain."""

    cdef readonly Scheduler _scheduler

    def __init__(self, Scheduler scheduler not None):
        if self._scheduler is not None:
            raise RuntimeError("an executor cannot be initialised twice")
        self._scheduler = scheduler

    def __dealloc__(self):
        if self._scheduler is not None:
            self._scheduler.close(False)

    def __reduce__(self):
        raise TypeError("an executor cannot leave its process")


@cython.no_gc_clear
cdef class NativeFace(Face):
    def submit(
        self, worker, reply=None, priority=Priority.NORMAL, dispatch=Dispatch.WORKER, *,
        args=(), token=None, timeout=None, queue_timeout=0,
    ):
        """Queue `worker(token, *args)`, and return its Task.

        `reply(task)` runs once after it, whatever the outcome, where `dispatch` says.
        `token` is a parent token that cancels it, and `timeout` cancels it that many seconds
        after it starts. Raises QueueFull if there is no room within `queue_timeout` seconds,
        and ExecutorShutdown after shutdown.
        """
        cdef TaskCore task = native_task(
            scheduler_of(self), worker, reply, priority, dispatch, args, timeout
        )
        offer(task, token, queue_timeout, True)
        return task

    def try_submit(
        self, worker, reply=None, priority=Priority.NORMAL, dispatch=Dispatch.WORKER, *,
        args=(), token=None, timeout=None, queue_timeout=0,
    ):
        """Like submit(), but return None if the queue is full or the executor is shut down."""
        cdef TaskCore task = native_task(
            scheduler_of(self), worker, reply, priority, dispatch, args, timeout
        )
        if offer(task, token, queue_timeout, False):
            return task
        return None


@cython.no_gc_clear
cdef class StandardFace(Face):
    def submit(self, fn, /, *args, **kwargs):
        """Queue `fn(*args, **kwargs)`, and return its Task, which is a Future."""
        cdef TaskCore task = scheduler_of(self).new_task(fn, args)
        if self._scheduler.failure is not None:
            raise self._scheduler.copy_of_failure()
        task.job.is_standard = True
        if kwargs:
            task.setting = kwargs
        if not self._scheduler.submit(task, 0, False):
            raise RuntimeError("cannot schedule new futures after shutdown")
        return task


cdef inline Scheduler scheduler_of(Face face):
    if face._scheduler is None:
        raise RuntimeError(f"{type(face).__name__}.__init__() has not been called")
    return face._scheduler


cdef inline TaskCore native_task(
    Scheduler scheduler, worker, reply, priority, dispatch, args, timeout
):
    check_callable(worker, "worker")
    cdef TaskCore task = scheduler.new_task(worker, args if type(args) is tuple else as_tuple(args))
    if priority is not NORMAL_PRIORITY:
        task.job.priority = member_index(PRIORITIES, priority, "priority")
    if dispatch is not WORKER_DISPATCH:
        task.job.dispatch = member_index(DISPATCHES, dispatch, "dispatch")
    if reply is not None:
        check_callable(reply, "reply")
        task.reply = reply
        task.job.owes_reply = True
    if timeout is not None:
        task._timeout = checked_seconds(timeout, "timeout")
    task.setting = snapshot_context(task.scheduler)
    return task


cdef tuple as_tuple(args):
    if isinstance(args, (str, bytes)):
        raise TypeError(f"args must be a sequence of arguments: write args=({args!r},)")
    return tuple(args)


cdef inline bint offer(TaskCore task, token, queue_timeout, bint must) except -1:
    cdef double patience = 0
    if queue_timeout is not NO_WAIT:
        patience = checked_seconds(queue_timeout, "queue_timeout")
    if token is None:
        return task.scheduler.submit(task, patience, must)
    return offer_linked(task, checked_token(token, "token"), patience, must)


cdef bint offer_linked(
    TaskCore task, CancellationToken parent, double patience, bint must
) except -1:
    cdef bint accepted = False
    try:
        task.link(parent)
        accepted = task.scheduler.submit(task, patience, must)
    finally:
        if load(&task.job.state) == UNBORN:  # an interrupt can also come after it is accepted
            task.disown()
    if accepted:
        task.heed(parent)
    return accepted
