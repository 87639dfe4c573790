# Cancelling has two phases (invariant 8). Publishing runs no user code, and only lists the
# callbacks and replies that are due. The second phase runs them, with no lock held.

# A callback that waits for idle runs the next callback inside itself. The depth is limited so
# that a thousand such callbacks do not overflow the stack.
cdef enum:
    MAX_NESTED_CALLBACKS = 16


cdef class Listener:
    """Something that a token's cancellation is published to."""

    cdef int on_cancel(self, CancellationToken token, PendingCallbacks pending) except -1:
        raise NotImplementedError


cdef class Withdrawable(Listener):
    """A task, as cancellation sees it: something that can end without having run."""

    cdef int on_withdrawal(self, PendingCallbacks pending) except -1:
        """Update whatever depends on it, without running any Python code."""
        raise NotImplementedError

    cdef int announce_withdrawal(self, PendingCallbacks pending) except -1:
        """Tell its waiters, which may be Python objects."""
        raise NotImplementedError


@cython.final
cdef class CallList:
    """Calls to make in order. run() may be re-entered by one of them, and then makes the rest."""

    cdef list calls  # function, argument, function, ...
    cdef Py_ssize_t made

    cdef int add(self, function, argument) except -1:
        if self.calls is None:
            self.calls = []
        self.calls += (function, argument)
        return 0

    cdef bint is_empty(self) noexcept:
        return self.calls is None or self.made == len(self.calls)

    cdef int run(self, PendingCallbacks pending) except -1:
        while not self.is_empty():
            self.made += 2
            pending.attempt(self.calls[self.made - 2], self.calls[self.made - 1])
        return 0


@cython.final
cdef class PendingCallbacks:
    """What one cancellation still has to do. It belongs to one thread at a time.

    Fill it inside a `with` block, which publishes and runs it on leaving. Meanwhile it is on the
    thread's `pending` list, so a signal handler or callback that is about to wait can run it
    first, or see that it must not wait.
    """

    cdef list tokens  # cancelled, with listeners yet to be notified
    cdef list withdrawn  # tasks that have ended without a worker, yet to be announced
    cdef Py_ssize_t followed  # how many of those have had on_withdrawal() called
    cdef CallList callbacks
    cdef CallList replies
    cdef object interruption
    cdef int depth
    cdef ThreadState thread

    def __cinit__(self):
        self.tokens = []
        self.withdrawn = []
        self.callbacks = CallList.__new__(CallList)
        self.replies = CallList.__new__(CallList)

    def __enter__(self):
        self.thread = this_thread()
        self.thread.pending.append(self)
        return self

    def __exit__(self, exc_type, exc_value, traceback):
        """Publish, then run the callbacks and replies. An interrupt is raised after all have."""
        cdef ThreadState thread = self.thread
        try:
            if thread.is_clock and clock.defers_python():
                self.spread()
            else:
                self.publish()
            if not thread.is_clock:
                self.run_callbacks()
        finally:
            thread.pending.pop()
        if not self.is_empty():
            clock.hand_off(self)
        elif self.interruption is not None:
            raise self.interruption

    cdef int publish(self) except -1:
        """Notify every linked token, task, continuation and waiter."""
        cdef Withdrawable task
        self.spread()
        for task in self.withdrawn:
            task.announce_withdrawal(self)
        self.withdrawn.clear()
        self.followed = 0
        return 0

    cdef int spread(self) except -1:
        """The part of publishing that is all our own code: everything but telling waiters."""
        cdef CancellationToken token
        cdef Withdrawable task
        # The lists grow as they are read. Recursion would overflow on a long chain.
        while self.tokens or self.followed < len(self.withdrawn):
            for token in self.tokens:
                token.tell_listeners(self)
            self.tokens.clear()
            if self.followed < len(self.withdrawn):
                task = self.withdrawn[self.followed]
                self.followed += 1
                task.on_withdrawal(self)
        return 0

    cdef int run_callbacks(self) except -1:
        self.depth += 1
        try:
            if self.depth <= MAX_NESTED_CALLBACKS:
                self.callbacks.run(self)
            self.replies.run(self)
        finally:
            self.depth -= 1
        return 0

    cdef int attempt(self, function, argument) except -1:
        try:
            function(argument)
        except BaseException as error:
            if self.interruption is None:
                self.interruption = error
        return 0

    cdef bint is_empty(self) except -1:
        return not self.withdrawn and self.callbacks.is_empty() and self.replies.is_empty()


cdef int run_own_pending_callbacks() except -1:
    """Run this thread's pending callbacks before it waits for idle. No other thread can."""
    cdef PendingCallbacks pending
    for pending in this_thread().pending[::-1]:
        # No callback may run before its cancellation has been published (invariant 8).
        if not pending.tokens and not pending.withdrawn:
            pending.run_callbacks()
    return 0
