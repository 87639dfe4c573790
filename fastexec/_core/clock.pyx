# The one thread that waits on behalf of the whole process: for the earliest of its alarms and,
# once the reactor has attached one, for a descriptor. It runs no user code.

cdef extern from * nogil:
    """
    #include <poll.h>

    /* Sleep until either is readable or the time is up. Return whether the second is. */
    static int fx_sleep_on(int first, int second, double seconds) {
        struct pollfd both[2] = {{first, POLLIN, 0}, {second, POLLIN, 0}};
    #ifdef __linux__
        struct timespec limit = {seconds, (seconds - (time_t)seconds) * 1e9};
        ppoll(both, 2, seconds < 0 ? NULL : &limit, NULL);
    #else
        poll(both, 2, seconds < 0 ? -1 : (int)(seconds * 1e3 + 0.999));
    #endif
        return both[1].revents != 0;
    }
    """
    bint sleep_on "fx_sleep_on" (int first, int second, double seconds)

cdef double HELPER_IDLE_TIMEOUT = 1.0


cdef class Alarm:
    """Something to publish at a given time. While armed, the clock holds a reference to it."""

    # Guarded by the clock's lock
    cdef Py_ssize_t position  # in the heap, from 1, or 0 if not armed
    cdef double period  # if not 0, it rings again at each such interval

    cdef int ring(self, Debts debts) except -1:
        raise NotImplementedError


@cython.final
cdef class Ticker(Alarm):
    """An alarm for the reactor. Its callback runs on the clock's thread, so it must be brief."""

    cdef object callback  # guarded by the clock's lock; held only while it is armed

    def set(self, double delay, double period, callback):
        cdef double due = monotonic() + delay
        clock.start_thread()
        lock(clock.mutex)
        _replaced = self.callback  # freed after the lock
        self.callback = callback
        self.period = period
        cdef bint stored = clock.arm_locked(self, due)
        unlock(clock.mutex)
        if not stored:
            raise MemoryError()

    def cancel(self):
        lock(clock.mutex)
        _replaced = self.callback
        self.callback = None
        cdef PyObject* released = clock.disarm_locked(self)
        unlock(clock.mutex)
        Py_XDECREF(released)

    cdef int ring(self, Debts debts) except -1:
        lock(clock.mutex)
        callback = self.callback
        if self.position == 0:
            self.callback = None
        unlock(clock.mutex)
        if callback is not None:
            callback()
        return 0


def attach_to_clock(int descriptor, on_readable):
    """Have the clock's thread also call `on_readable()` whenever the descriptor is."""
    cdef int reader, writer
    reader, writer = nonblocking_pipe()
    clock.start_thread()
    clock.on_readable = on_readable
    lock(clock.mutex)
    clock.attached, clock.bell_reader, clock.bell_writer = descriptor, reader, writer
    clock.sleeps_until = 0
    wake_all_locked(&clock.sleeper)
    unlock(clock.mutex)


def settle_on_helper(token, Debts debts):
    with debts:
        pass


@cython.final
cdef class Clock:
    cdef Mutex* mutex
    cdef Scheduler helper  # runs user callbacks, so that none of them delays a deadline
    cdef object on_readable  # set before `attached`
    cdef int64_t thread_started  # atomic
    cdef int64_t thread_claimed  # atomic
    # Guarded by the lock
    cdef Heap heap
    cdef Parker* sleeper
    cdef double sleeps_until  # 0 while it is awake, or about to be
    cdef int attached  # or -1. From then on it sleeps in poll(), and a pipe wakes it.
    cdef int bell_reader
    cdef int bell_writer

    def __cinit__(self):
        self.mutex = lend_mutex()
        self.attached = -1

    cdef int arm(self, Alarm alarm, double due) except -1:
        """Ring the alarm at `due`, instead of at any time set before."""
        self.start_thread()
        lock(self.mutex)
        cdef bint stored = self.arm_locked(alarm, due)
        unlock(self.mutex)
        if not stored:
            raise MemoryError()
        return 0

    cdef bint arm_locked(self, Alarm alarm, double due) noexcept:
        cdef HeapEntry entry = HeapEntry(due, &alarm.position, <PyObject*>alarm)
        if alarm.position != 0:
            heap_sift(&self.heap, entry, alarm.position)
        elif heap_insert(&self.heap, entry):
            Py_INCREF(alarm)
        else:
            return False
        if due < self.sleeps_until:
            self.sleeps_until = 0
            wake_all_locked(&self.sleeper)
            if self.attached >= 0:
                write_byte(self.bell_writer)
        return True

    cdef void disarm(self, Alarm alarm) noexcept:
        lock(self.mutex)
        cdef PyObject* released = self.disarm_locked(alarm)
        unlock(self.mutex)
        Py_XDECREF(released)

    cdef inline PyObject* disarm_locked(self, Alarm alarm) noexcept:
        return NULL if alarm.position == 0 else heap_remove(&self.heap, alarm.position)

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
        cdef bint readable
        this_thread().is_clock = True
        while True:
            with nogil:
                readable = self.sleep(parker)
            try:
                self.ring_due()
                if readable:
                    self.on_readable()
            except Exception:
                logger.exception("the timer thread could not deliver an event")

    cdef bint sleep(self, Parker* parker) noexcept nogil:
        """Until an alarm is due or the attached descriptor is readable, which gives True."""
        cdef double due, seconds
        cdef bint readable = False
        cdef bint overdue = False
        lock(self.mutex)
        while not readable and not overdue:
            due = self.sleeps_until = self.earliest_locked()
            seconds = min(max(due - monotonic(), 0.0), LONGEST_SLEEP)
            if self.attached >= 0:
                unlock(self.mutex)
                readable = sleep_on(self.bell_reader, self.attached, seconds)
                lock(self.mutex)
                if self.sleeps_until == 0:
                    read_byte(self.bell_reader)
            elif seconds > 0:
                enlist_locked(&self.sleeper, parker)
                unlock(self.mutex)
                park(parker, due)
                lock(self.mutex)
                delist_locked(&self.sleeper, parker)
            overdue = self.earliest_locked() <= monotonic()
        self.sleeps_until = 0
        unlock(self.mutex)
        return readable

    cdef inline double earliest_locked(self) noexcept nogil:
        return self.heap.entries[1].due if self.heap.length > 0 else INFINITY

    cdef int ring_due(self) except -1:
        cdef Debts debts
        cdef double now = monotonic()
        cdef PyObject* due
        with Debts() as debts:
            while True:
                lock(self.mutex)
                due = self.take_due_locked(now)
                unlock(self.mutex)
                if due == NULL:
                    return 0
                (<Alarm>adopt(due)).ring(debts)

    cdef PyObject* take_due_locked(self, double now) noexcept:
        """A reference to an alarm that is due, or NULL."""
        if self.earliest_locked() > now:
            return NULL
        cdef HeapEntry entry = self.heap.entries[1]
        cdef double period = (<Alarm>entry.alarm).period
        if period == 0:
            return heap_remove(&self.heap, 1)
        # By whole periods, so that it never drifts, and past any that have been missed.
        entry.due = max(entry.due + period * (floor((now - entry.due) / period) + 1), now + 1e-6)
        heap_sift(&self.heap, entry, 1)
        Py_XINCREF(entry.alarm)
        return entry.alarm

    cdef int hand_to_helper(self, Debts debts) except -1:
        if self.helper is None:
            self.helper = Scheduler(1, idle_timeout=HELPER_IDLE_TIMEOUT, name="fastexec-callbacks")
        cdef TaskCore task = self.helper.new_task(settle_on_helper, (debts,))
        task.setting = PyContext_CopyCurrent()
        try:
            self.helper.submit(task, 0, True)
        except RuntimeError:  # no thread is to be had, and late is better than never
            debts.pay()
        return 0

    cdef int forget_parent_process(self) except -1:
        if self.attached >= 0:
            unistd.close(self.bell_reader)
            unistd.close(self.bell_writer)
            self.attached = -1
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
