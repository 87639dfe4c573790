# Calls queued for the main thread. It runs ("pumps") them whenever it blocks in a fastexec wait.

# A call that waits pumps the next one inside itself, which may wait too. Past this depth a
# wait first gives its own result a little time, so the stack unwinds instead of overflowing.
cdef enum:
    EAGER_PUMP_DEPTH = 8
cdef double PUMP_DELAY_PER_LEVEL = 0.01


cdef struct MailboxNode:
    MailboxNode* next
    PyObject* function
    PyObject* argument
    double posted_at


@cython.final
cdef class Mailbox:
    cdef Mutex* mutex
    # Guarded by the mutex. `count` is also read without it.
    cdef MailboxNode* first
    cdef MailboxNode* last
    cdef int64_t count
    cdef Parker* reader  # the main thread, while it sleeps in a wait
    cdef int readable_end  # of a pipe that holds one byte while calls wait; -1 until asked for
    cdef int writable_end
    cdef double last_pumped_at
    cdef bint is_watched  # check_backlog() is due to be called, or has reported this backlog
    cdef bint is_reported
    # Only the main thread touches these
    cdef int depth
    cdef int64_t pumped

    def __cinit__(self):
        self.mutex = next_mutex()
        self.readable_end = self.writable_end = -1

    cdef inline bint is_empty(self) noexcept:
        return load(&self.count) == 0

    cdef bint post(self, function, argument) except -1:
        """Queue a call. If this returns False, the caller must arrange for check_backlog()."""
        cdef MailboxNode* node = <MailboxNode*>PyMem_RawCalloc(1, sizeof(MailboxNode))
        if node == NULL:
            raise MemoryError()
        Py_INCREF(function)
        Py_INCREF(argument)
        node[0] = MailboxNode(NULL, <PyObject*>function, <PyObject*>argument, monotonic())
        lock(self.mutex)
        if self.count == 0:
            self.first = node
            if self.writable_end >= 0:
                write_byte(self.writable_end)
        else:
            self.last.next = node
        self.last = node
        store(&self.count, self.count + 1)
        if self.reader != NULL:
            unpark(self.reader)
        cdef bint was_watched = self.is_watched
        self.is_watched = True
        unlock(self.mutex)
        return was_watched

    cdef bint pump_one(self) except -1:
        """On the main thread: make the oldest call, if there is one."""
        if self.is_empty():
            return False
        cdef double now = monotonic()
        lock(self.mutex)
        cdef MailboxNode* node = self.first
        self.first = node.next
        store(&self.count, self.count - 1)
        if self.count == 0 and self.readable_end >= 0:
            read_byte(self.readable_end)
        if self.count == 0 and self.is_reported:
            self.is_reported = self.is_watched = False
        self.last_pumped_at = now
        unlock(self.mutex)
        function, argument = adopt(node.function), adopt(node.argument)
        PyMem_RawFree(node)
        self.pumped += 1
        self.depth += 1
        try:
            function(argument)
        finally:
            self.depth -= 1
        return True

    cdef inline double pump_delay(self) noexcept:
        return max(self.depth - EAGER_PUMP_DEPTH, 0) * PUMP_DELAY_PER_LEVEL

    cdef bint wake_on_post(self, Parker* parker) noexcept:
        """Have each post wake this parker (NULL for none). Return False if a call already waits."""
        lock(self.mutex)
        self.reader = parker
        cdef bint is_empty = self.count == 0
        unlock(self.mutex)
        return is_empty

    cdef void unwatch(self) noexcept:
        lock(self.mutex)
        self.is_watched = False
        unlock(self.mutex)

    cdef double check_backlog(self, double now, double limit, int64_t* count) noexcept:
        """When the oldest call will have waited `limit` seconds with nothing pumped, if ever."""
        cdef double due = INFINITY
        lock(self.mutex)
        count[0] = self.count
        if self.count > 0:
            due = max(self.first.posted_at, self.last_pumped_at) + limit
        self.is_watched = self.count > 0
        self.is_reported = due <= now
        unlock(self.mutex)
        return due

    cdef int fileno(self) except -1:
        cdef int[2] ends
        if self.readable_end < 0:
            checked_call(open_nonblocking_pipe(ends))
            lock(self.mutex)
            if self.readable_end < 0:
                self.readable_end, self.writable_end = ends[0], ends[1]
                if self.count > 0:
                    write_byte(ends[1])
            unlock(self.mutex)
            if self.readable_end != ends[0]:  # another thread was first
                unistd.close(ends[0])
                unistd.close(ends[1])
        return self.readable_end

    cdef void forget_parent_process(self) noexcept:
        self.first = self.last = NULL
        self.reader = NULL
        self.count = 0
        self.is_watched = self.is_reported = False
        if self.readable_end >= 0:
            unistd.close(self.readable_end)
            unistd.close(self.writable_end)
            self.readable_end = self.writable_end = -1


cdef Mailbox mailbox = Mailbox()
