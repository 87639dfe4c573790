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
                return checked_result(call_with_token(task.function, token, task.arguments))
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


cdef inline object call_with_token(function, token, arguments):
    if type(arguments) is not tuple:
        return function(token, arguments)
    cdef tuple args = <tuple>arguments
    if len(args) == 0:
        return function(token)
    return function(token, args[0], args[1]) if len(args) == 2 else function(token, *args)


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
