# Running a task's body.

cdef class Runner:
    """Where one worker's bodies run. This one runs them on the worker's own thread."""

    cdef public bint ready  # while it is False, prepare() is called before the next task
    cdef ThreadState thread

    def prepare(self):
        """Get ready before taking a task. If this raises, every later task fails with the error.

        Return False to be asked again, for as long as any task is waiting.
        """
        return True

    cpdef run(self, TaskCore task, CancellationTokenEx token):
        """Return the body's result, or raise its exception."""
        cdef ThreadState thread = self.thread
        context = None
        if not task.job.is_standard:
            context = PyContext_Copy(task.call_state)
            PyContext_Enter(context)
        thread.token = token
        try:
            if context is not None:
                return checked_result(call_with_token(task, token))
            if task.call_state is not None:
                return task.function(*unpack_arguments(task.arguments), **<dict>task.call_state)
            if type(task.arguments) is tuple:
                return task.function(*<tuple>task.arguments)
            return task.function(task.arguments)
        finally:
            end_body(thread)
            if context is not None:
                PyContext_Exit(context)

    def close(self):
        """Release whatever it holds."""


cdef extern from "Python.h":
    object PyObject_Vectorcall(PyObject* function, PyObject** args, size_t count, PyObject* names)


cdef inline object call_with_token(TaskCore task, token):
    """It borrows the function, which other threads' tasks are likely to be counting too."""
    cdef PyObject* args[4]
    cdef Py_ssize_t count = 1
    cdef Py_ssize_t index
    args[0], args[1] = <PyObject*>token, <PyObject*>task.arguments
    if type(task.arguments) is tuple:
        count = len(<tuple>task.arguments)
        if count > 3:
            return task.function(token, *<tuple>task.arguments)
        for index in range(count):
            args[index + 1] = PyTuple_GET_ITEM(task.arguments, index)
    return PyObject_Vectorcall(<PyObject*>task.function, args, count + 1, NULL)


def stop_request_of(TaskCore task):
    """For a runner: 0, or 1 to kill the task's process after the grace, or 2 to do so now."""
    lock(pool_of(task).mutex)
    cdef int request = task.job.stop_request
    unlock(pool_of(task).mutex)
    return request


def count_restart():
    """For a runner: its worker process has ended, and another will take its place."""
    cdef Pool* pool = current_worker().pool
    lock(pool.mutex)
    pool.restarts += 1
    unlock(pool.mutex)
