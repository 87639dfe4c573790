# Cancellation tokens: the side that is read and listened to.

cdef struct Cancellation:
    CancelFlag flag
    int64_t claimed  # atomic: the winner's right to write the three fields below
    int reason
    double at
    PyObject* message


cdef bint publish_cancellation(
    Cancellation* record, int reason, PyObject* message, double at
) noexcept nogil:
    """Invariant 7. The winner gets True, and must then add a reference to the message."""
    if not replace(&record.claimed, False, True):
        # Wait for the winner, or this caller could return and find the token not yet cancelled.
        while not load(&record.flag.is_set):
            sched_yield()
        return False
    record.reason = reason
    record.message = message
    record.at = at
    store(&record.flag.is_set, True)
    return True


# The collector must not clear the fields that __dealloc__ uses. It can break any cycle by
# clearing the listener table instead.
@cython.no_gc_clear
cdef class CancellationToken:
    """Tells a piece of work whether it should stop. Tokens come from a source or a task."""

    cdef Cancellation record
    # An ordered set, made on first use under mutex_for(self) and never replaced.
    # Whoever takes a listener out of it has the one right to run it.
    cdef dict listeners
    cdef TokenLinks links  # guarded by mutex_for(self)
    cdef object __weakref__

    def __init__(self):
        raise TypeError("a token comes from a CancellationTokenSource or from a task")

    def __dealloc__(self):
        if self.links is not None:
            self.links.detach()
        Py_XDECREF(self.record.message)

    def __repr__(self):
        state = f"cancelled: {self.error()}" if self.observe() else "not cancelled"
        return f"<{type(self).__name__} {state}>"

    def __reduce__(self):
        raise TypeError("a token cannot leave its process; link a task to it with token=")

    @property
    def is_cancelled(self):
        """Whether cancellation has been requested. Once True, it stays True."""
        return self.observe()

    def throw_if_cancelled(self):
        """Raise OperationCancelled if cancellation has been requested."""
        if self.observe():
            raise self.error()

    @property
    def _flag(self):
        return PyCapsule_New(&self.record.flag, b"fastexec.CancelFlag", NULL)

    cdef bint observe(self) except -1:
        """Whether it is cancelled. If so, the record may be read."""
        return load(&self.record.flag.is_set)

    cdef str message(self):
        return <str>self.record.message

    cdef object error(self):
        return OperationCancelled(REASONS[self.record.reason], self.message())

    cdef bint publish(self, int reason, str message, double at) noexcept:
        if not publish_cancellation(&self.record, reason, <PyObject*>message, at):
            return False
        Py_INCREF(message)
        return True

    cdef bint cancel(self, int reason, str message, PendingCallbacks pending) except -1:
        if not self.publish(reason, message, monotonic()):
            return False
        pending.tokens.append(self)
        return True

    cdef bint unlink(self) except -1:
        """Once it is cancelled, leave its parents and the clock. Return whether anyone listens."""
        cdef Mutex* mutex = mutex_for(<void*>self)
        # Pairs with the fence in listen(): either this sees the listener, or that sees the flag.
        fence()
        lock(mutex)
        listeners = self.listeners
        links = self.links
        self.links = None
        unlock(mutex)
        if links is not None:
            links.detach()
        return listeners is not None and len(listeners) > 0

    cdef int tell_listeners(self, PendingCallbacks pending) except -1:
        cdef Listener listener
        if not self.unlink():
            return 0
        for listener in list(self.listeners):
            if type(listener) is CancellationRegistration:
                # It stays in the table until its turn, so that it can still be unregistered.
                pending.callbacks.add(run_registration, listener)
            elif self.forget(listener):
                listener.on_cancel(self, pending)
        return 0

    cdef dict listener_table(self):
        cdef Mutex* mutex = mutex_for(<void*>self)
        cdef dict fresh
        if self.listeners is None:
            fresh = {}
            fence()  # it is read without the lock
            lock(mutex)
            if self.listeners is None:
                self.listeners = fresh
            unlock(mutex)
        return self.listeners

    cdef bint listen(self, Listener listener) except -1:
        """Return False if it is already cancelled, and the caller must act on that itself."""
        self.listener_table()[listener] = True
        fence()
        return not (self.observe() and self.forget(listener))

    cdef bint forget(self, Listener listener) except -1:
        return self.listeners.pop(listener, False)

    cdef inline bint is_untouched(self) noexcept:
        return not self.record.claimed and self.listeners is None and not has_weakrefs(self)


@cython.no_gc_clear
cdef class CancellationTokenEx(CancellationToken):
    """A token that also says why and when it was cancelled, and can be waited for."""

    @property
    def reason(self):
        """The CancelReason, or None while it is not cancelled."""
        return REASONS[self.record.reason] if self.observe() else None

    @property
    def cancellation_message(self):
        """The canceller's message, or None while it is not cancelled."""
        return self.message() if self.observe() else None

    @property
    def cancelled_at(self):
        """When it was cancelled, on time.monotonic()'s clock, or None."""
        return self.record.at if self.observe() else None

    def wait_for_cancellation(self, timeout=None):
        """Block until it is cancelled (True) or `timeout` seconds pass (False).

        Raises ValueError if `timeout` is negative.
        """
        cdef double deadline = checked_deadline(timeout)
        if self.observe():
            return True
        cdef TokenWaiter waiter = TokenWaiter()
        try:
            if self.listen(waiter):
                wait_until(waiter.signal.condition(), deadline)
        finally:
            self.forget(waiter)
        return self.observe()

    def register(self, callback):
        """Call `callback(token)` once on cancellation, or at once if that has happened.

        Raises TypeError if `callback` is not callable or is async. What it raises is logged.
        """
        check_function(callback, "callback")
        cdef CancellationRegistration registration = CancellationRegistration.__new__(
            CancellationRegistration
        )
        registration.token = self
        registration.callback = callback
        if not self.listen(registration):
            registration.call()
        return registration


cdef inline CancellationTokenEx new_token():
    return CancellationTokenEx.__new__(CancellationTokenEx)


cdef CancellationToken checked_token(token, str name):
    if not isinstance(token, CancellationToken):
        raise TypeError(f"{name} must be a CancellationToken, not {type(token).__name__}")
    return token


@cython.final
cdef class TokenWaiter(Listener):
    cdef Signal signal

    def __cinit__(self):
        self.signal = Signal()

    cdef int on_cancel(self, CancellationToken token, PendingCallbacks pending) except -1:
        self.signal.set()
        return 0


@cython.final
cdef class CancellationRegistration(Listener):
    """A callback's place on a token. Leaving it as a context manager unregisters it."""

    cdef CancellationToken token
    cdef object callback  # belongs to whoever takes this out of the token's table

    def __init__(self):
        raise TypeError("a registration comes from token.register()")

    def unregister(self):
        """Return True if this kept the callback from running. It never waits for a running one."""
        if not self.token.forget(self):
            return False
        self.callback = None
        return True

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.unregister()

    cdef int call(self) except -1:
        callback = self.callback
        self.callback = None
        call_logged(callback, self.token, logger, "a callback of %r raised")
        return 0


def run_registration(CancellationRegistration registration):
    if registration.token.forget(registration):
        registration.call()
