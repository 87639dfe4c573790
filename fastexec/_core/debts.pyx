# Cancelling has two phases (invariant 8). Publishing runs no user code, and notes here what
# it owes. Settling then runs all of that, with no lock held.

# Each of a thousand callbacks may wait for idle, and so start the next one inside itself.
cdef enum:
    MAX_NESTED_SETTLEMENTS = 16

cdef object logger = logging.getLogger("fastexec")


cdef class Listener:
    """Something that a token's cancellation is published to."""

    cdef int on_cancel(self, CancellationToken token, Debts debts) except -1:
        raise NotImplementedError


cdef object call_logged(callback, argument, log, str complaint):
    """Call user code that has no caller to raise to. Return what it raised, if anything."""
    try:
        callback(argument)
    except BaseException as error:
        if not isinstance(error, Exception) and on_main_thread():
            raise  # Ctrl-C and sys.exit() are meant for the program, not for this callback
        log.exception(complaint, argument)
        return error
    return None


@cython.final
cdef class Debts:
    """What one cancellation still has to do. It belongs to one thread at a time."""

    cdef list tokens  # cancelled, with listeners yet to hear of it
    cdef list withdrawn  # tasks taken off the queue, yet to be announced
    cdef object callbacks  # (function, argument) pairs
    cdef object replies  # tasks
    cdef object interruption
    cdef int depth

    def __cinit__(self):
        self.tokens = []
        self.withdrawn = []
        self.callbacks = deque()
        self.replies = deque()

    cdef int publish(self) except -1:
        """Carry the cancellation to every linked token, task and waiter."""
        cdef CancellationToken token
        cdef TaskCore task
        # The list grows as it is read. Recursion would overflow on a long chain of links.
        for token in self.tokens:
            token.tell_listeners(self)
        self.tokens.clear()
        for task in self.withdrawn:
            task.owe_withdrawal(self)
        for task in self.withdrawn:
            if task.observers is not None:
                self.attempt(announce, task)
        self.withdrawn.clear()
        return 0

    cdef int settle(self) except -1:
        """Publish, then run everything owed. An interrupt is raised after the rest has run."""
        cdef list under_way = this_thread().debts
        under_way.append(self)
        try:
            self.publish()
            self.pay()
        finally:
            under_way.pop()
        if self.interruption is not None:
            raise self.interruption
        return 0

    cdef int pay(self) except -1:
        self.depth += 1
        try:
            while self.callbacks and self.depth <= MAX_NESTED_SETTLEMENTS:
                function, argument = self.callbacks.popleft()
                self.attempt(function, argument)
            while self.replies:
                self.attempt(run_reply, self.replies.popleft())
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
        return not self.callbacks and not self.replies


cdef int pay_own_debts() except -1:
    """Before a wait for idle: run what only this thread can, and what idleness depends on."""
    cdef Debts debts
    for debts in this_thread().debts[::-1]:
        debts.pay()
    return 0
