# Running a body, and what a body can ask of the thread that it runs on.

cdef class Runner:
    """Where one worker's bodies run. This one runs them on the worker's own thread."""

    cdef public bint ready  # while it is False, prepare() is called before the next task
    cdef ThreadState thread

    def prepare(self):
        """Get ready, holding no task. If this raises, every later task fails with that.

        Return False to be asked again, for as long as any task is waiting.
        """
        return True

    cpdef run(self, TaskCore task, CancellationTokenEx token):
        """Return the body's result, or raise its exception."""
        cdef ThreadState thread = self.thread
        context = None
        if not task.job.is_standard:
            context = PyContext_Copy(task.setting)
            PyContext_Enter(context)
        thread.token = token
        try:
            if context is not None:
                return checked_result(call_with_token(task.function, token, task.arguments))
            if task.setting is not None:
                return task.function(*unpack_arguments(task.arguments), **<dict>task.setting)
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


def stop_request(TaskCore task):
    """For a runner: 0, or 1 to kill the task's process after the grace, or 2 to do so now."""
    lock(task.scheduler.pool.mutex)
    cdef int request = task.job.stop_request
    unlock(task.scheduler.pool.mutex)
    return request


cdef inline void end_body(ThreadState thread) noexcept:
    while thread.deferred is not None and len(thread.deferred) > 0:
        call_logged(operator.call, thread.deferred.pop(), logger, "the deferred call %r raised")
    thread.token = None


def current_token():
    """The token of the task that is running here. Outside a task, one that is never cancelled."""
    token = this_thread().token
    return new_token() if token is None else token  # a shared one would hoard registrations


def defer(fn, /, *args):
    """Call `fn(*args)` when the current body returns, whatever its outcome, last deferred first."""
    cdef ThreadState thread = this_thread()
    check_function(fn, "fn")
    if thread.token is None:
        raise RuntimeError("defer() must be called from a task's body")
    if thread.deferred is None:
        thread.deferred = []
    thread.deferred.append(functools.partial(fn, *args))
