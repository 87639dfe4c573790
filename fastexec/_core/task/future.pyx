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
        return wait_in_loop(self)

    def set_result(self, result):
        """End a future of fastexec.futures with `result`, whatever its call goes on to do.

        Raises InvalidStateError if it is done, and for any other task.
        """
        decide_by_hand(self, SUCCEEDED, result)

    def set_exception(self, exception):
        """Like set_result(), but the future fails with `exception`."""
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
    cdef PendingCallbacks pending
    if not task.job.is_standard or task.is_inherited():
        raise InvalidStateError("only its executor decides a task's outcome")
    with PendingCallbacks() as pending:
        if not (
            task.owner.end_without_worker(task, QUEUED, state, outcome, pending)
            or task.owner.end_without_worker(task, RUNNING, state, outcome, pending)
        ):
            raise InvalidStateError(f"{task!r} is already done")
    return 0


cdef bint start_by_hand(TaskCore task) except -1:
    if load(&task.job.state) == CANCELLED:
        return False
    if not (task.job.is_standard and task.job.place == OUTSIDE):
        raise InvalidStateError("only its executor starts a task")
    return task.owner.claim(task)


cdef extern from *:
    """
    #define fx_new(type, args) ((PyTypeObject*)(type))->tp_new((PyTypeObject*)(type), args, NULL)
    """
    object new_instance "fx_new" (PyObject* type, PyObject* args)


cdef type TASK_TYPE = Task


cdef inline TaskCore allocate_task():
    """Task.__new__() without its checks, which are a sixth of a submit."""
    return <TaskCore>new_instance(<PyObject*>TASK_TYPE, <PyObject*>NO_ARGS)
