# The submit methods. They are compiled, since a Python frame would cost a third of a task.
#
# These classes have no cdef methods. A Python subclass with several of them as bases may be
# built by any one's constructor, and would get that one's method table.

@cython.no_gc_clear
cdef class ExecutorBase:
    """An executor's reference to its scheduler. Dropping it lets the accepted work drain."""

    cdef Scheduler scheduler  # hidden from Python, so that a subclass may use any name

    def __init__(self, Scheduler scheduler not None):
        if self.scheduler is not None:
            raise RuntimeError("an executor cannot be initialised twice")
        self.scheduler = scheduler

    def __dealloc__(self):
        if self.scheduler is not None:
            self.scheduler.close(False)

    def __reduce__(self):
        raise TypeError("an executor cannot leave its process")


@cython.no_gc_clear
cdef class NativeExecutorBase(ExecutorBase):
    def submit(
        self, worker, reply=None, priority=Priority.NORMAL, dispatch=Dispatch.WORKER, *,
        args=(), token=None, timeout=None, queue_timeout=0, affinity=None, translate_error=None,
        kwargs=None, name=None, retry=None,
    ):
        """Queue `worker(token, *args)`, and return its Task. `reply(task)` runs after it.

        Raises QueueFull if there is no room, ExecutorShutdown after shutdown, and TypeError or
        ValueError for a bad argument. docs/executor.md describes every option.
        """
        cdef TaskCore task = native_task(
            scheduler_of(self), worker, reply, priority, dispatch, args, timeout, kwargs
        )
        set_options(task, name, retry)
        if affinity is not None or translate_error is not None:
            set_process_options(task, affinity, translate_error)
        offer(task, token, queue_timeout, True)
        return task

    def try_submit(
        self, worker, reply=None, priority=Priority.NORMAL, dispatch=Dispatch.WORKER, *,
        args=(), token=None, timeout=None, queue_timeout=0, affinity=None, translate_error=None,
        kwargs=None, name=None, retry=None,
    ):
        """Like submit(), but return None if the queue is full or the executor is shut down."""
        cdef TaskCore task = native_task(
            scheduler_of(self), worker, reply, priority, dispatch, args, timeout, kwargs
        )
        set_options(task, name, retry)
        if affinity is not None or translate_error is not None:
            set_process_options(task, affinity, translate_error)
        if offer(task, token, queue_timeout, False):
            return task
        return None


@cython.no_gc_clear
cdef class StandardExecutorBase(ExecutorBase):
    # The standard class's submit is skipped only while it is this very function.
    cdef type standard_class
    cdef object skipped_submit

    def __init__(self, Scheduler scheduler not None, standard_class, skipped_submit):
        if self.scheduler is not None:  # the standard pools may be initialised again
            self.scheduler.close(False)
        self.standard_class = standard_class
        self.skipped_submit = skipped_submit
        self.scheduler = scheduler

    def submit(self, fn, /, *args, **kwargs):
        """Queue `fn(*args, **kwargs)`, and return its Task, which is a Future.

        Raises RuntimeError after shutdown, and BrokenExecutor if the pool is broken.
        """
        cdef Scheduler scheduler = scheduler_of(self)
        if class_member(self.standard_class, "submit") == <PyObject*>self.skipped_submit:
            return submit_call(scheduler, fn, args, kwargs)
        return super(ExecutorBase, self).submit(fn, *args, **kwargs)


def use_standard_submit(StandardExecutorBase executor):
    """Have every later submit go through the standard class's."""
    executor.skipped_submit = None


cpdef inline TaskCore submit_call(Scheduler scheduler, fn, tuple args, dict kwargs):
    """Queue a call by the rules of concurrent.futures (invariant 11)."""
    cdef TaskCore task = scheduler.new_task(fn, args)
    if scheduler.failure is not None:
        raise scheduler.copy_of_failure()
    task.job.is_standard = True
    if scheduler.in_processes:
        attach_payload(task, kwargs, True)
    elif kwargs:
        task.call_state = kwargs
    if not scheduler.submit(task, 0, False):
        ending = "interpreter shutdown" if is_exiting() else "shutdown"
        raise RuntimeError(f"cannot schedule new futures after {ending}")
    return task


cpdef inline Scheduler scheduler_of(ExecutorBase executor):
    if executor.scheduler is None:
        raise RuntimeError(f"{type(executor).__name__}.__init__() has not been called")
    return executor.scheduler


cdef inline TaskCore native_task(
    Scheduler scheduler, worker, reply, priority, dispatch, args, timeout, kwargs
):
    check_function(worker, "worker")
    cdef TaskCore task = scheduler.new_task(worker, args if type(args) is tuple else as_tuple(args))
    if kwargs is not None:
        task.function = PARTIAL(worker, **kwargs)
    if priority is not NORMAL_PRIORITY:
        task.job.priority = member_index(PRIORITIES, priority, "priority")
    if dispatch is not WORKER_DISPATCH:
        task.job.dispatch = member_index(DISPATCHES, dispatch, "dispatch")
    if reply is not None:
        check_function(reply, "reply")
        task.reply = reply
        task.job.reply_pending = True
    if timeout is not None:
        extras_of(task).time_limit = checked_seconds(timeout, "timeout")
    if scheduler.in_processes:
        attach_payload(task, None, True)
    else:
        task.call_state = snapshot_context(scheduler)
    return task


cdef inline int set_options(TaskCore task, name, retry) except -1:
    if name is not None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, not {type(name).__name__}")
        extras_of(task).name = str(name)
    if retry is not None:
        if not isinstance(retry, Retry):
            raise TypeError(f"retry must be a fastexec.Retry, not {type(retry).__name__}")
        extras_of(task).retry = retry
    return 0


cdef tuple as_tuple(args):
    if isinstance(args, (str, bytes)):
        raise TypeError(f"args must be a sequence of arguments: write args=({args!r},)")
    return tuple(args)


cdef inline bint offer(TaskCore task, token, queue_timeout, bint raises) except -1:
    cdef double max_wait = 0
    if queue_timeout is not NO_WAIT:
        max_wait = checked_seconds(queue_timeout, "queue_timeout")
    if token is None:
        return (<Scheduler>task.owner).submit(task, max_wait, raises)
    return offer_linked(task, checked_token(token, "token"), max_wait, raises)


cdef bint offer_linked(
    TaskCore task, CancellationToken parent, double max_wait, bint raises
) except -1:
    cdef bint accepted = False
    try:
        task.link(parent)
        accepted = (<Scheduler>task.owner).submit(task, max_wait, raises)
    finally:
        if load(&task.job.state) == NEW:  # an interrupt can also come after it is accepted
            task.undo_links()
    if accepted:
        task.check_parent(parent)
    return accepted
