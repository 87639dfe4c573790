# An event is a series of tokens: setting it cancels the current one, and clearing it starts anew.

cdef class Event:
    """threading.Event's methods, in an event that can be watched and whose wait pumps replies."""

    cdef CancellationTokenEx token  # guarded by mutex_for(self)
    cdef object __weakref__

    def __cinit__(self):
        self.token = new_token()

    def __repr__(self):
        return f"<fastexec.Event: {'set' if self.is_set() else 'unset'}>"

    def is_set(self):
        """Whether it is set."""
        return self._token().observe()

    def set(self):
        """Set it, waking every waiter and signalling every watch."""
        cancel_now(self._token(), BY_USER, "")

    def clear(self):
        """Unset it."""
        cdef Mutex* mutex = mutex_for(<void*>self)
        cdef CancellationTokenEx token = new_token()
        lock(mutex)
        if load(&self.token.record.flag.is_set):
            token, self.token = self.token, token
        unlock(mutex)

    def wait(self, timeout=None):
        """Block until it is set (True) or `timeout` seconds pass (False)."""
        return self._token().wait_for_cancellation(max(as_seconds(timeout, "timeout"), 0))

    cpdef CancellationTokenEx _token(self):
        cdef Mutex* mutex = mutex_for(<void*>self)
        lock(mutex)
        token = self.token
        unlock(mutex)
        return token
