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
        """Raise InvalidStateError: only its executor starts a task."""
        raise InvalidStateError("only its executor starts a task")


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


cdef type TASK_TYPE = Task
cdef tuple NO_ARGS = ()


cdef inline TaskCore allocate_task():
    """Task.__new__() without its checks, which are a sixth of a submit."""
    return <TaskCore>(<PyTypeObject*>TASK_TYPE).tp_new(TASK_TYPE, <PyObject*>NO_ARGS, NULL)
