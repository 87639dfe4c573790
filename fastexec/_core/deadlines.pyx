# Every deadline in the process: one heap, and one thread that sleeps until the earliest.

cdef double HELPER_IDLE_TIMEOUT = 1.0


cdef class Alarm:
    """Something to publish at a given time. While armed, the clock holds a reference to it."""

    cdef Py_ssize_t position  # in the heap, from 1, or 0 if not armed; guarded by the clock's lock

    cdef int ring(self, Debts debts) except -1:
        raise NotImplementedError


cdef struct HeapEntry:
    double due
    Py_ssize_t* position
    PyObject* alarm


cdef struct Heap:
    HeapEntry* entries  # from 1, so that an entry's parent is at half its position
    Py_ssize_t length
    Py_ssize_t allocated


cdef inline void heap_place(Heap* heap, HeapEntry entry, Py_ssize_t position) noexcept nogil:
    heap.entries[position] = entry
    entry.position[0] = position


cdef void heap_sift(Heap* heap, HeapEntry entry, Py_ssize_t hole) noexcept nogil:
    """Put the entry where it belongs, given a hole to start from."""
    cdef Py_ssize_t child
    while hole > 1 and entry.due < heap.entries[hole >> 1].due:
        heap_place(heap, heap.entries[hole >> 1], hole)
        hole >>= 1
    while 2 * hole <= heap.length:
        child = 2 * hole
        if child < heap.length and heap.entries[child + 1].due < heap.entries[child].due:
            child += 1
        if entry.due <= heap.entries[child].due:
            break
        heap_place(heap, heap.entries[child], hole)
        hole = child
    heap_place(heap, entry, hole)


cdef bint heap_insert(Heap* heap, HeapEntry entry) noexcept nogil:
    """Return False if there is no memory for it."""
    cdef Py_ssize_t wanted = 2 * heap.allocated + 64
    cdef void* grown
    if heap.length + 1 >= heap.allocated:
        grown = PyMem_RawRealloc(heap.entries, wanted * sizeof(HeapEntry))
        if grown == NULL:
            return False
        heap.entries = <HeapEntry*>grown
        heap.allocated = wanted
    heap.length += 1
    heap_sift(heap, entry, heap.length)
    return True


cdef PyObject* heap_remove(Heap* heap, Py_ssize_t position) noexcept nogil:
    cdef HeapEntry removed = heap.entries[position]
    heap.length -= 1
    if position <= heap.length:
        heap_sift(heap, heap.entries[heap.length + 1], position)
    removed.position[0] = 0
    return removed.alarm


def settle_on_helper(token, Debts debts):
    debts.settle()


@cython.final
cdef class Clock:
    cdef Mutex* mutex
    cdef Scheduler helper  # runs user callbacks, so that none of them delays a deadline
    cdef int64_t thread_started  # atomic
    cdef int64_t thread_claimed  # atomic
    # Guarded by the lock
    cdef Heap heap
    cdef Parker* sleeper
    cdef double sleeps_until

    def __cinit__(self):
        self.mutex = lend_mutex()

    cdef int arm(self, Alarm alarm, double due) except -1:
        """Ring the alarm at `due`, instead of at any time set before."""
        cdef HeapEntry entry = HeapEntry(due, &alarm.position, <PyObject*>alarm)
        cdef bint stored = True
        self.start_thread()
        lock(self.mutex)
        if alarm.position != 0:
            heap_sift(&self.heap, entry, alarm.position)
        elif heap_insert(&self.heap, entry):
            Py_INCREF(alarm)
        else:
            stored = False
        if due < self.sleeps_until:
            wake_all_locked(&self.sleeper)
        unlock(self.mutex)
        if not stored:
            raise MemoryError()
        return 0

    cdef void disarm(self, Alarm alarm) noexcept:
        cdef PyObject* released = NULL
        lock(self.mutex)
        if alarm.position != 0:
            released = heap_remove(&self.heap, alarm.position)
        unlock(self.mutex)
        Py_XDECREF(released)

    cdef int start_thread(self) except -1:
        # Racing callers each start one and the spare ones leave, so no caller waits for another.
        # It is a daemon because a deadline is no reason to stay alive.
        if not load(&self.thread_started):
            threading.Thread(target=self.serve, name="fastexec-timer", daemon=True).start()
            store(&self.thread_started, True)
        return 0

    def serve(self):
        if exchange(&self.thread_claimed, True):
            return
        cdef Parker* parker = parker_new()
        while True:
            with nogil:
                self.sleep_until_due(parker)
            try:
                self.ring_due()
            except Exception:
                logger.exception("a deadline could not be published")

    cdef void sleep_until_due(self, Parker* parker) noexcept nogil:
        cdef double due
        lock(self.mutex)
        while True:
            due = self.heap.entries[1].due if self.heap.length > 0 else INFINITY
            if due <= monotonic():
                break
            self.sleeps_until = due
            enlist_locked(&self.sleeper, parker)
            unlock(self.mutex)
            park(parker, due)
            lock(self.mutex)
            delist_locked(&self.sleeper, parker)
        unlock(self.mutex)

    cdef int ring_due(self) except -1:
        cdef Debts debts = Debts()
        cdef double now = monotonic()
        cdef PyObject* due
        while True:
            lock(self.mutex)
            due = NULL
            if self.heap.length > 0 and self.heap.entries[1].due <= now:
                due = heap_remove(&self.heap, 1)
            unlock(self.mutex)
            if due == NULL:
                break
            (<Alarm>adopt(due)).ring(debts)
        debts.publish()
        if not debts.is_empty():
            self.hand_to_helper(debts)
        return 0

    cdef int hand_to_helper(self, Debts debts) except -1:
        if self.helper is None:
            self.helper = Scheduler(1, idle_timeout=HELPER_IDLE_TIMEOUT, name="fastexec-callbacks")
        cdef TaskCore task = self.helper.new_task(settle_on_helper, (debts,))
        task.context = PyContext_CopyCurrent()
        try:
            self.helper.submit(task, 0, True)
        except RuntimeError:  # no thread is to be had, and late is better than never
            debts.settle()
        return 0

    cdef int forget_parent_process(self) except -1:
        self.sleeper = NULL
        self.thread_started = self.thread_claimed = False
        if self.heap.length > 0:
            self.start_thread()
        return 0


cdef inline object adopt(PyObject* owned):
    """Take over a reference that C data held."""
    cdef object adopted = <object>owned
    Py_XDECREF(owned)
    return adopted


cdef Clock clock = Clock()
