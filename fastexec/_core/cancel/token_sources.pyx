# Cancellation sources: the side that cancels, by hand, through a parent or at a deadline.

cdef str DEADLINE_MESSAGE = "the deadline passed"


@cython.final
cdef class WeakToken(Listener):
    """A weak reference from a parent or the clock to a token, so that a dropped token is freed.

    It holds the token's listeners, and each registration holds its token. So a token that
    has a callback waiting on it, or on a descendant, does not count as dropped.
    """

    cdef object reference
    cdef dict listeners

    def __cinit__(self, CancellationToken token):
        self.reference = weakref.ref(token)
        self.listeners = token.listener_table()

    cdef int cancel(self, int reason, str message, PendingCallbacks pending) except -1:
        cdef CancellationToken token = self.reference()
        if token is not None:
            token.cancel(reason, message, pending)
        return 0

    cdef int on_cancel(self, CancellationToken parent, PendingCallbacks pending) except -1:
        return self.cancel(parent.record.reason, parent.message(), pending)


@cython.final
@cython.no_gc_clear
cdef class TokenLinks(Alarm):
    """A token's links to its parents and the clock, removed when it is cancelled or freed."""

    cdef WeakToken token
    cdef tuple parents

    cdef int expire(self, PendingCallbacks pending) except -1:
        return self.token.cancel(BY_TIMEOUT, DEADLINE_MESSAGE, pending)

    cdef int detach(self) except -1:
        cdef CancellationToken parent
        clock.disarm(self)
        for parent in self.parents:
            if parent.listeners is not None:
                parent.forget(self.token)
        return 0


cdef TokenLinks links_of(CancellationToken token, tuple parents):
    """The token's links, made with these parents if it has none."""
    cdef Mutex* mutex = mutex_for(<void*>token)
    cdef TokenLinks links
    lock(mutex)
    links = token.links
    unlock(mutex)
    if links is not None:
        return links

    cdef TokenLinks fresh = TokenLinks.__new__(TokenLinks)
    fresh.token = WeakToken(token)
    fresh.parents = parents
    lock(mutex)
    if token.links is None:
        token.links = fresh
    links = token.links
    unlock(mutex)
    return links


cdef bint cancel_now(CancellationToken token, int reason, str message) except -1:
    if not token.publish(reason, message, monotonic()):
        return False
    if token.unlink():
        spread_cancellation(token)
    return True


cdef int spread_cancellation(CancellationToken token) except -1:
    cdef PendingCallbacks pending
    with PendingCallbacks() as pending:
        pending.tokens.append(token)
    return 0


cdef class CancellationTokenSource:
    """Makes a token, and holds the right to cancel it."""

    cdef readonly CancellationToken token
    """The token to hand to the work."""
    cdef object __weakref__

    def __cinit__(self):
        if isinstance(self, CancellationTokenSourceEx):
            self.token = new_token()
        else:
            self.token = CancellationToken.__new__(CancellationToken)

    def __init__(self):
        pass

    def cancel(self):
        """Cancel the token and run its callbacks. Return True only to the first canceller."""
        return cancel_now(self.token, BY_USER, "")

    @staticmethod
    def new():
        """A new CancellationTokenSource."""
        return CancellationTokenSource()

    @staticmethod
    def new_ex():
        """A new CancellationTokenSourceEx."""
        return CancellationTokenSourceEx()

    @staticmethod
    def new_timeout(seconds):
        """A source that cancels itself after `seconds`. Raises ValueError if they are negative."""
        source = CancellationTokenSourceEx()
        source.cancel_after(seconds)
        return source


cdef class CancellationTokenSourceEx(CancellationTokenSource):
    """A source with reasons and a deadline. Any of `parent_tokens` cancels it, as does `timeout`.

    Raises TypeError if a parent is not a token, and ValueError if `timeout` is negative.
    """

    def __init__(self, *parent_tokens, timeout=None):
        cdef double seconds = checked_seconds(timeout, "timeout")
        if parent_tokens:
            self.follow(parent_tokens)
        if seconds != INFINITY:
            self.set_deadline(seconds)

    def cancel_with_reason(self, reason, message=""):
        """Like cancel(), recording a `reason` and a `message`.

        Raises ValueError unless `reason` is a CancelReason, and TypeError unless `message` is text.
        """
        cdef int index = member_index(REASONS, reason, "reason")
        return cancel_now(self.token, index, checked_message(message))

    def cancel_after(self, seconds):
        """Cancel with TIMEOUT in `seconds`, replacing any deadline. None removes the deadline.

        Raises ValueError if `seconds` is negative.
        """
        self.set_deadline(checked_seconds(seconds, "seconds"))

    cdef int follow(self, tuple parents) except -1:
        cdef CancellationToken parent
        for candidate in parents:
            checked_token(candidate, "a parent token")
        cdef TokenLinks links = links_of(self.token, parents)
        for parent in parents:
            if not parent.listen(links.token):
                cancel_now(self.token, parent.record.reason, parent.message())
        return self.detach_if_cancelled(links)

    cdef int set_deadline(self, double seconds) except -1:
        if seconds == 0:
            return cancel_now(self.token, BY_TIMEOUT, DEADLINE_MESSAGE)
        cdef TokenLinks links = links_of(self.token, ())
        if seconds == INFINITY:
            clock.disarm(links)
        else:
            clock.arm(links, monotonic() + seconds)
        return self.detach_if_cancelled(links)

    cdef int detach_if_cancelled(self, TokenLinks links) except -1:
        # A canceller on another thread may have detached the links before the latest was added.
        return links.detach() if self.token.observe() else 0
