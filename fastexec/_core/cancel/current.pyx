# What a running body can ask of its thread: its token, and calls to make when it returns.

cdef inline void end_body(ThreadState thread) noexcept:
    while thread.deferred is not None and len(thread.deferred) > 0:
        call_logged(operator.call, thread.deferred.pop(), logger, "the deferred call %r raised")
    thread.token = None


def current_token():
    """The token of the task that is running here. Outside a task, one that is never cancelled."""
    token = this_thread().token
    # A new token each time, since a shared one would keep its registrations for ever.
    return new_token() if token is None else token


def defer(fn, /, *args):
    """Call `fn(*args)` when the current body returns, whatever its outcome, last deferred first.

    Raises RuntimeError outside a task's body. What `fn` raises is logged.
    """
    cdef ThreadState thread = this_thread()
    check_function(fn, "fn")
    if thread.token is None:
        raise RuntimeError("defer() must be called from a task's body")
    if thread.deferred is None:
        thread.deferred = []
    thread.deferred.append(functools.partial(fn, *args))
