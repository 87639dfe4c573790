# The public Task. It is a Python class, since a compiled one cannot inherit from Future.

class Task(TaskCore, Future):
    """One accepted piece of work. It is a concurrent.futures.Future, and can be awaited."""

    __module__ = "fastexec"

    def __await__(self):
        from fastexec._core.awaiting import wait_in_loop  # asyncio is slow to import

        return wait_in_loop(self, synchronize_fileno, check_synchronize).__await__()

    def set_result(self, result):
        """Raise InvalidStateError: only its executor decides a task's outcome."""
        raise InvalidStateError("only its executor decides a task's outcome")

    def set_exception(self, exception):
        """Raise InvalidStateError: only its executor decides a task's outcome."""
        raise InvalidStateError("only its executor decides a task's outcome")

    def set_running_or_notify_cancel(self):
        """Raise InvalidStateError: only its executor starts a task."""
        raise InvalidStateError("only its executor starts a task")


cdef type TASK_TYPE = Task
cdef tuple NO_ARGS = ()


cdef inline TaskCore allocate_task():
    """Task.__new__() without its checks, which are a sixth of a submit."""
    return <TaskCore>(<PyTypeObject*>TASK_TYPE).tp_new(TASK_TYPE, <PyObject*>NO_ARGS, NULL)
