# A task's token, kept live in a worker process through shared memory.

cdef extern from "<sys/socket.h>" nogil:
    const int MSG_DONTWAIT, MSG_NOSIGNAL
    Py_ssize_t send(int socket, const char* data, size_t length, int flags)

cdef enum:
    MAX_SHARED_MESSAGE = 65536  # bytes; a longer message is cut short in the child


cdef struct SharedPage:
    # The parent writes the details before `cancelled_ticket`, as it does for a flag (invariant 7).
    int64_t cancelled_ticket  # atomic
    int reason
    double at
    Py_ssize_t message_length
    int64_t received_ticket  # atomic; the child writes it when a task arrives
    int64_t step  # atomic; the child counts the calls of next_step() in that task
    int64_t yielding_ticket  # atomic; the task that a more urgent one is waiting for
    char message[MAX_SHARED_MESSAGE]


@cython.final
cdef class TokenBridge:
    """One end of the memory that a parent shares with one worker process.

    Both ends number the tasks that they handle, in step: that number is a task's ticket.
    """

    cdef SharedPage* page
    # Guarded by mutex_for(self)
    cdef int64_t ticket
    cdef int cancel_socket  # the parent's end, or -1 when no task is attached

    def __cinit__(self, int descriptor):
        os.ftruncate(descriptor, sizeof(SharedPage))
        cdef void* page = mman.mmap(
            NULL, sizeof(SharedPage), mman.PROT_READ | mman.PROT_WRITE, mman.MAP_SHARED,
            descriptor, 0,
        )
        if page == mman.MAP_FAILED:
            raise MemoryError("cannot map the memory that is shared with a worker process")
        self.page = <SharedPage*>page
        self.cancel_socket = -1

    def __dealloc__(self):
        if self.page != NULL:
            mman.munmap(self.page, sizeof(SharedPage))

    # In the parent

    def attach(self, CancellationToken token not None, int cancel_socket):
        """Mirror the next task's token. A byte sent on `cancel_socket` alerts the child."""
        cdef Mutex* mutex = mutex_for(<void*>self)
        cdef TokenMirror mirror = TokenMirror.__new__(TokenMirror)
        mirror.bridge = self
        mirror.token = token
        lock(mutex)
        self.ticket += 1
        self.cancel_socket = cancel_socket
        mirror.ticket = self.ticket
        unlock(mutex)
        if not token.listen(mirror):
            mirror.on_cancel(token, None)
        return mirror

    @property
    def was_received(self):
        """Whether the child got as far as reading the latest task."""
        return load(&self.page.received_ticket) == self.ticket

    @property
    def step(self):
        return load(&self.page.step) if self.was_received else 0

    def ask_to_yield(self):
        """Have the latest task's next_step() return False. Any thread may call this."""
        cdef Mutex* mutex = mutex_for(<void*>self)
        lock(mutex)
        store(&self.page.yielding_ticket, self.ticket)
        unlock(mutex)

    # In the child

    def receive(self):
        """The live token of the task that is arriving."""
        cdef SharedToken token = SharedToken.__new__(SharedToken)
        self.ticket += 1
        store(&self.page.step, 0)
        store(&self.page.received_ticket, self.ticket)
        token.bridge = self
        token.record.flag.ticket = self.ticket
        token.record.flag.remote = &self.page.cancelled_ticket
        return token


@cython.final
cdef class TokenMirror(Listener):
    cdef TokenBridge bridge
    cdef CancellationToken token
    cdef int64_t ticket

    cdef int on_cancel(self, CancellationToken token, PendingCallbacks pending) except -1:
        cdef bytes message = token.message().encode("utf-8", "backslashreplace")
        cdef const char* text = message
        cdef Py_ssize_t length = min(len(message), MAX_SHARED_MESSAGE)
        cdef SharedPage* page = self.bridge.page
        cdef Mutex* mutex = mutex_for(<void*>self.bridge)
        lock(mutex)
        # A slow canceller must not write over the page once it serves a later task.
        if self.bridge.ticket == self.ticket and self.bridge.cancel_socket >= 0:
            page.reason = token.record.reason
            page.at = token.record.at
            page.message_length = length
            memcpy(page.message, text, length)
            store(&page.cancelled_ticket, self.ticket)
            send(self.bridge.cancel_socket, b"!", 1, MSG_DONTWAIT | MSG_NOSIGNAL)
        unlock(mutex)
        return 0

    def detach(self):
        cdef Mutex* mutex = mutex_for(<void*>self.bridge)
        self.token.forget(self)
        lock(mutex)
        self.bridge.cancel_socket = -1
        unlock(mutex)


@cython.final
@cython.no_gc_clear
cdef class SharedToken(CancellationTokenEx):
    cdef bint steps_are_items
    cdef TokenBridge bridge

    cdef bint observe(self) except -1:
        cdef SharedPage* page = self.bridge.page
        if not is_cancelled(&self.record.flag):
            return False
        if not load(&self.record.flag.is_set):
            message = page.message[:page.message_length].decode("utf-8", "ignore")
            self.publish(page.reason, message, page.at)
        return True

    def _deliver(self):
        """If the parent has cancelled it, tell whoever listens."""
        if self.observe():
            spread_cancellation(self)

    def _run(self, function, tuple args, dict kwargs):
        """Call a body with this as the current token, then stop reading the shared page.

        `kwargs` is None for a native body, which takes the token as its first argument.
        """
        cdef ThreadState thread = this_thread()
        thread.token = self
        try:
            if kwargs is None:
                return checked_result(function(self, *args))
            return function(*args, **kwargs)
        finally:
            end_body(thread)
            self._deliver()
            store_pointer(&self.record.flag.remote, NULL)


def next_step():
    """For a process task that is a series of steps: whether to go on to the next.

    It is False once a more urgent task has been submitted, and the body should then return what it
    has. The task's error, even a crash, has a `step` that counts the calls that were True.
    Anywhere else this is always True.
    """
    token = this_thread().token
    if type(token) is SharedToken and (<SharedToken>token).steps_are_items:
        return True
    return next_step_of(token)


cdef inline void count_items_as_steps(token) noexcept:
    """For a chunk of a map, whose worker must not add steps of its own."""
    if type(token) is SharedToken:
        (<SharedToken>token).steps_are_items = True


cdef inline bint next_step_of(token) except -1:
    if type(token) is not SharedToken:
        return True
    cdef TokenBridge bridge = (<SharedToken>token).bridge
    if load(&bridge.page.yielding_ticket) == bridge.ticket:
        return False
    increment(&bridge.page.step)
    return True
