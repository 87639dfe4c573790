# The submit methods. They are compiled, since a Python frame would cost a third of a task.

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

    cdef inline TaskCore new_task(self, function, tuple args):
        if self._scheduler is None:
            raise RuntimeError(f"{type(self).__name__}.__init__() has not been called")
        return self._scheduler.new_task(function, args)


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
        return self.offer(
            worker, reply, priority, dispatch, args, token, timeout, queue_timeout, True
        )

    def try_submit(
        self, worker, reply=None, priority=Priority.NORMAL, dispatch=Dispatch.WORKER, *,
        args=(), token=None, timeout=None, queue_timeout=0,
    ):
        """Like submit(), but return None if the queue is full or the executor is shut down."""
        return self.offer(
            worker, reply, priority, dispatch, args, token, timeout, queue_timeout, False
        )

    cdef inline TaskCore offer(
        self, worker, reply, priority, dispatch, args, token, timeout, queue_timeout, bint must
    ):
        check_callable(worker, "worker")
        cdef TaskCore task = self.new_task(worker, args if type(args) is tuple else as_tuple(args))
        if priority is not NORMAL_PRIORITY:
            task.job.priority = member_index(PRIORITIES, priority, "priority")
        if dispatch is not WORKER_DISPATCH:
            task.dispatch = member_index(DISPATCHES, dispatch, "dispatch")
        if reply is not None:
            check_callable(reply, "reply")
            task.reply = reply
            task.job.owes_reply = True
        if timeout is not None:
            task._timeout = checked_seconds(timeout, "timeout")
        cdef double patience = 0
        if queue_timeout is not NO_WAIT:
            patience = checked_seconds(queue_timeout, "queue_timeout")
        context = PyContext_CopyCurrent()
        if len(context) > 0:
            task.context = context
        if token is not None:
            return self.offer_linked(task, checked_token(token, "token"), patience, must)
        return task if self._scheduler.submit(task, patience, must) else None

    cdef TaskCore offer_linked(
        self, TaskCore task, CancellationToken parent, double patience, bint must
    ):
        # Linked first, so that whoever ends the task finds the link to remove. The task ignores
        # a cancellation until it is accepted, so look for one again afterwards.
        cdef bint accepted = False
        task.parent = parent
        parent.listen(task)
        try:
            accepted = self._scheduler.submit(task, patience, must)
        finally:
            if not accepted:
                parent.forget(task)
        if accepted and parent.observe():
            task.cancel_now(parent.record.reason, parent.message(), True)
        return task if accepted else None


cdef tuple as_tuple(args):
    if isinstance(args, (str, bytes)):
        raise TypeError(f"args must be a sequence of arguments: write args=({args!r},)")
    return tuple(args)
