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
        check_stack()
        callback(argument)
    except BaseException as error:
        if is_meant_for_the_program(error):
            raise
        log_error(log, complaint, argument, error)
        return error
    return None


cdef int log_error(log, str complaint, subject, error) except -1:
    try:
        log.error(complaint, subject, exc_info=error)
    except BaseException as trouble:  # handlers and filters are user code too
        if is_meant_for_the_program(trouble):
            raise
        report_unraisable(trouble)
    return 0


cdef bint is_meant_for_the_program(error) except -1:
    """Whether it is Ctrl-C, sys.exit() or a gevent.Timeout, and no failure of the code it left."""
    if isinstance(error, Exception):
        return False
    cdef ThreadState thread = this_thread()
    cdef bint is_ours = thread.worker is not None or thread.is_clock
    return on_main_thread() or (threads_are_green() and not is_ours)


cdef void report_unraisable(error) noexcept:
    raise error  # which takes it to sys.unraisablehook


@cython.final
cdef class Backlog:
    """Calls to make in order. One of them may go on to make the rest."""

    cdef list calls  # function, argument, function, ...
    cdef Py_ssize_t made

    cdef int add(self, function, argument) except -1:
        if self.calls is None:
            self.calls = []
        self.calls += (function, argument)
        return 0

    cdef bint is_empty(self) noexcept:
        return self.calls is None or self.made == len(self.calls)

    cdef int work_off(self, Debts debts) except -1:
        while not self.is_empty():
            self.made += 2
            debts.attempt(self.calls[self.made - 2], self.calls[self.made - 1])
        return 0


@cython.final
cdef class Debts:
    """What one cancellation still has to do. It belongs to one thread at a time.

    Run it up inside `with`, which settles it on leaving. Meanwhile the thread knows of it, so a
    handler or callback that waits can pay it first, or see that it must not wait.
    """

    cdef list tokens  # cancelled, with listeners yet to hear of it
    cdef list withdrawn  # tasks that have ended without a worker, yet to be announced
    cdef Py_ssize_t followed  # how many of those have passed the news on
    cdef Backlog callbacks
    cdef Backlog replies
    cdef object interruption
    cdef int depth
    cdef ThreadState thread

    def __cinit__(self):
        self.tokens = []
        self.withdrawn = []
        self.callbacks = Backlog.__new__(Backlog)
        self.replies = Backlog.__new__(Backlog)

    def __enter__(self):
        self.thread = this_thread()
        self.thread.debts.append(self)
        return self

    def __exit__(self, exc_type, exc_value, traceback):
        """Publish, then run everything owed. An interrupt is raised after the rest has run."""
        cdef ThreadState thread = self.thread
        try:
            if thread.is_clock and clock.defers_python():
                self.spread()
            else:
                self.publish()
            if not thread.is_clock:
                self.pay()
        finally:
            thread.debts.pop()
        if not self.is_empty():
            clock.take_over(self)
        elif self.interruption is not None:
            raise self.interruption

    cdef int publish(self) except -1:
        """Carry the news to every linked token, task, continuation and waiter."""
        cdef TaskCore task
        self.spread()
        for task in self.withdrawn:
            if task.observers is not None:
                self.attempt(announce, task)
        self.withdrawn.clear()
        self.followed = 0
        return 0

    cdef int spread(self) except -1:
        """The part of publishing that is all our own code: everything but telling waiters."""
        cdef CancellationToken token
        cdef TaskCore task
        # The lists grow as they are read. Recursion would overflow on a long chain.
        while self.tokens or self.followed < len(self.withdrawn):
            for token in self.tokens:
                token.tell_listeners(self)
            self.tokens.clear()
            if self.followed < len(self.withdrawn):
                task = self.withdrawn[self.followed]
                self.followed += 1
                task.owe_withdrawal(self)
        return 0

    cdef int pay(self) except -1:
        self.depth += 1
        try:
            if self.depth <= MAX_NESTED_SETTLEMENTS:
                self.callbacks.work_off(self)
            self.replies.work_off(self)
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


cdef int pay_own_debts() except -1:
    """Before a wait for idle: run what only this thread can, and what idleness depends on."""
    cdef Debts debts
    for debts in this_thread().debts[::-1]:
        if not debts.tokens and not debts.withdrawn:  # or it is yet to be published (invariant 8)
            debts.pay()
    return 0
