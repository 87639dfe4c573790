# The public Task. It is a Python class, since a compiled one cannot inherit from Future.

@cython.final
cdef class Overridable:
    """A property that an instance's own attribute of the same name hides.

    Programs tag futures, and subclass pools, with whatever names the standard classes leave free.
    """

    cdef object getter

    def __cinit__(self, getter):
        self.getter = getter

    def __get__(self, instance, owner):
        return self.getter if instance is None else self.getter.__get__(instance)


class Task(TaskCore, Future):
    """One accepted piece of work. It is a concurrent.futures.Future, and can be awaited."""

    __module__ = "fastexec"

    def __await__(self):
        from fastexec._core.awaiting import wait_in_loop  # asyncio is slow to import

        return wait_in_loop(self).__await__()

    def set_result(self, result):
        """End a future of fastexec.futures with this result, whatever its call goes on to do.

        Raises InvalidStateError if it is done, and for any other task.
        """
        decide_by_hand(self, SUCCEEDED, result)

    def set_exception(self, exception):
        """Like set_result(), with an exception."""
        decide_by_hand(self, SUCCEEDED if exception is None else FAILED, exception)

    def set_running_or_notify_cancel(self):
        """Start a call that was taken out of its pool's queue. Return False if it is cancelled.

        Raises InvalidStateError for any other task: only its executor starts that.
        """
        return start_by_hand(self)


cdef int make_properties_overridable() except -1:
    for name, member in vars(TaskCore).items():
        if type(member) is GetSetDescriptorType:
            setattr(Task, name, Overridable(member))
    return 0


make_properties_overridable()


cdef int decide_by_hand(TaskCore task, int64_t state, outcome) except -1:
    cdef Debts debts
    if not task.job.is_standard or task.is_inherited():
        raise InvalidStateError("only its executor decides a task's outcome")
    with Debts() as debts:
        if not (
            end_without_worker(task, QUEUED, state, outcome, debts)
            or end_without_worker(task, RUNNING, state, outcome, debts)
        ):
            raise InvalidStateError(f"{task!r} is already done")
    return 0


cdef bint start_by_hand(TaskCore task) except -1:
    if load(&task.job.state) == CANCELLED:
        return False
    if not (task.job.is_standard and task.job.place == OUTSIDE):
        raise InvalidStateError("only its executor starts a task")
    return claim_outside_job(task)


def take_out_call(TaskCore task):
    """Take a standard task off the queue, unfinished, for the program to run or end.

    Return (function, args, kwargs), or None if it has started. The stats count it as cancelled.
    """
    cdef Pool* pool = &task.scheduler.pool
    lock(pool.mutex)
    cdef bint is_waiting = task.job.state == QUEUED and task.job.place == IN_LANE
    if is_waiting and task.job.is_standard:
        take_out_locked(pool, &task.job)
        function, arguments, setting = task.function, task.arguments, task.setting
    unlock(pool.mutex)
    if not is_waiting:
        return None
    if not task.job.is_standard:  # a continuation, which no work item can stand for
        task.cancel_now(BY_USER, "", False)
        return None
    return function, unpack_arguments(arguments), setting or {}


cdef type TASK_TYPE = Task
cdef tuple NO_ARGS = ()


cdef inline TaskCore allocate_task():
    """Task.__new__() without its checks, which are a sixth of a submit."""
    return <TaskCore>(<PyTypeObject*>TASK_TYPE).tp_new(TASK_TYPE, <PyObject*>NO_ARGS, NULL)
