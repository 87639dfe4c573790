# The one thread that waits on behalf of the whole process: for the earliest of its alarms and,
# once there is an Interest, for descriptors. It runs no user code.
#
# It is a system thread even where threads are green, so that a deadline reaches a task that never
# yields. It then leaves all Python code to a greenlet, since that code may use green locks.

cdef extern from * nogil:
    """
    #include <poll.h>

    /* Sleep until either is readable or the time is up. Return whether the second is. */
    static int fx_sleep_on(int first, int second, double seconds) {
        struct pollfd both[2] = {{first, POLLIN, 0}, {second, POLLIN, 0}};
        struct timespec limit = {seconds, (seconds - (time_t)seconds) * 1e9};
        ppoll(both, 2, seconds < 0 ? NULL : &limit, NULL);
        return both[1].revents != 0;
    }
    """
    bint sleep_on "fx_sleep_on" (int first, int second, double seconds)


cdef class Alarm:
    """Something to publish at a given time. While armed, the clock holds a reference to it."""

    cdef bint skips_pauses  # fixed: whether time in which the process is paused delays it
    # Guarded by the clock's lock
    cdef Py_ssize_t position  # in the heap, from 1, or 0 if not armed
    cdef double period  # if not 0, it expires again at each such interval
    cdef double paused_before  # the total of the pauses that its due time allows for

    cdef int expire(self, PendingCallbacks pending) except -1:
        raise NotImplementedError


@cython.final
cdef class Ticker(Alarm):
    """An alarm for the reactor. Its callback runs on the clock's thread, so it must be brief."""

    cdef object callback  # guarded by the clock's lock; held only while it is armed
    cdef int generation  # of the process that set it. A forked child must not repeat its I/O.

    cpdef set(self, double delay, double period, callback):
        cdef double due = monotonic() + delay
        clock.start_thread()
        lock(clock.mutex)
        _replaced = self.callback  # freed after the lock
        self.callback = callback
        self.period = period
        self.generation = process_generation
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

    cdef int expire(self, PendingCallbacks pending) except -1:
        return clock.call(self.call_back)

    def call_back(self):
        """Run the callback, unless it has been cancelled or set for later since it expired."""
        lock(clock.mutex)
        callback = self.callback if self.position == 0 or self.period != 0 else None
        if self.position == 0:
            self.callback = None
        unlock(clock.mutex)
        if callback is not None and self.generation == process_generation:
            callback()


def finish_cancellation(PendingCallbacks pending):
    with pending:
        pass


@cython.final
cdef class Clock:
    cdef Mutex* mutex
    # Set by the layers above
    cdef int (*run_on_helper)(PendingCallbacks) except -1  # so that no callback delays a deadline
    cdef int (*on_epoll_ready)() except -1
    # For its thread
    cdef int64_t thread_started  # atomic
    cdef int64_t thread_claimed  # atomic
    cdef object green_calls  # a deque, once there is a greenlet to make them
    cdef Signal green_calls_arrived
    # Guarded by the lock
    cdef Heap heap
    cdef Parker* sleeper
    cdef double sleeps_until  # 0 while it is awake, or about to be
    cdef int epoll  # or -1. Once it is set, the thread sleeps in poll() and a pipe wakes it.
    cdef int wake_pipe[2]

    def __cinit__(self):
        self.mutex = pauses.mutex
        self.epoll = -1

    cdef int arm(self, Alarm alarm, double due) except -1:
        """Have the alarm expire at `due`, instead of at any time set before."""
        self.start_thread()
        lock(self.mutex)
        cdef bint stored = self.arm_locked(alarm, due)
        cdef bint misses_pauses = alarm.skips_pauses and not pauses.is_checked
        unlock(self.mutex)
        if not stored:
            raise MemoryError()
        if misses_pauses:
            start_checking_for_pauses()
        return 0

    cdef bint arm_locked(self, Alarm alarm, double due) noexcept:
        cdef HeapEntry entry = HeapEntry(due, &alarm.position, <PyObject*>alarm)
        if alarm.position != 0:
            heap_sift(&self.heap, entry, alarm.position)
        elif heap_insert(&self.heap, entry):
            Py_INCREF(alarm)
            pauses.timeouts += alarm.skips_pauses
        else:
            return False
        if alarm.skips_pauses:
            alarm.paused_before = time_paused_locked()
        if due < self.sleeps_until:
            self.wake_locked()
        return True

    cdef void wake_locked(self) noexcept:
        self.sleeps_until = 0
        wake_all_locked(&self.sleeper)
        if self.epoll >= 0:
            write_byte(self.wake_pipe[1])

    cdef void disarm(self, Alarm alarm) noexcept:
        lock(self.mutex)
        cdef PyObject* released = self.disarm_locked(alarm)
        unlock(self.mutex)
        Py_XDECREF(released)

    cdef inline PyObject* disarm_locked(self, Alarm alarm) noexcept:
        if alarm.position == 0:
            return NULL
        pauses.timeouts -= alarm.skips_pauses
        return heap_remove(&self.heap, alarm.position)

    cdef void attach(self, int epoll, int* wake_pipe) noexcept:
        lock(self.mutex)
        self.wake_locked()
        self.epoll, self.wake_pipe[0], self.wake_pipe[1] = epoll, wake_pipe[0], wake_pipe[1]
        unlock(self.mutex)

    cdef int call_soon(self, callback) except -1:
        """From any thread: have the clock's thread make a brief call."""
        Ticker().set(0, 0, callback)
        return 0

    # Its thread

    cdef int start_thread(self) except -1:
        # Start the greenlet on the main thread, since only that thread's hub is sure to keep going.
        if self.green_calls is None and threads_are_green() and may_run_signal_handlers():
            self.start_greenlet()
        # Racing callers each start a thread and the extra ones exit, so no caller waits for
        # another. It is a daemon so that a pending deadline does not keep the program alive.
        if not load(&self.thread_started):
            if threads_are_green():
                green.unpatched("_thread", "start_new_thread")(self.serve, ())
            else:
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
                self.expire_due()
                if readable:
                    self.on_epoll_ready()
            except Exception:
                logger.exception("the timer thread could not deliver an event")

    cdef bint sleep(self, Parker* parker) noexcept nogil:
        """Sleep until an alarm is due or a descriptor is ready. Return True for a descriptor."""
        cdef double due, seconds
        cdef bint readable = False
        cdef bint overdue = False
        lock(self.mutex)
        while not readable and not overdue:
            due = self.sleeps_until = self.earliest_locked()
            seconds = seconds_until(due)
            if self.epoll >= 0:
                unlock(self.mutex)
                readable = sleep_on(self.wake_pipe[0], self.epoll, seconds)
                lock(self.mutex)
                if self.sleeps_until == 0:
                    read_byte(self.wake_pipe[0])
            elif seconds > 0:
                add_sleeper_locked(&self.sleeper, parker)
                unlock(self.mutex)
                park(parker, due)
                lock(self.mutex)
                remove_sleeper_locked(&self.sleeper, parker)
            overdue = self.earliest_locked() <= monotonic()
        self.sleeps_until = 0
        unlock(self.mutex)
        return readable

    cdef inline double earliest_locked(self) noexcept nogil:
        return self.heap.entries[1].due if self.heap.length > 0 else INFINITY

    cdef int expire_due(self) except -1:
        cdef PendingCallbacks pending
        cdef double now = monotonic()
        cdef PyObject* due
        with PendingCallbacks() as pending:
            while True:
                lock(self.mutex)
                due = self.take_due_locked(now)
                unlock(self.mutex)
                if due == NULL:
                    return 0
                (<Alarm>adopt(due)).expire(pending)

    cdef PyObject* take_due_locked(self, double now) noexcept:
        """A reference to an alarm that is due, or NULL."""
        cdef HeapEntry entry
        cdef double paused, period
        while True:
            if self.earliest_locked() > now:
                return NULL
            entry = self.heap.entries[1]
            if not (<Alarm>entry.alarm).skips_pauses:
                break
            paused = time_paused_locked()
            if paused == (<Alarm>entry.alarm).paused_before:
                break
            entry.due += paused - (<Alarm>entry.alarm).paused_before
            (<Alarm>entry.alarm).paused_before = paused
            heap_sift(&self.heap, entry, 1)
        period = (<Alarm>entry.alarm).period
        if period == 0:
            return self.disarm_locked(<Alarm>entry.alarm)
        # Advance by whole periods, so that it never drifts, and skip any that were missed.
        entry.due = max(entry.due + period * (floor((now - entry.due) / period) + 1), now + 1e-6)
        heap_sift(&self.heap, entry, 1)
        Py_XINCREF(entry.alarm)
        return entry.alarm

    # Work that its thread passes to a greenlet or a helper

    cdef int call(self, callback) except -1:
        """On its thread: make a brief call into Python, or have the greenlet do so."""
        if self.defers_python():
            self.green_calls.append(callback)
            self.green_calls_arrived.set()
            return 0
        try:
            callback()
        except Exception:  # one failure must not stop the other callbacks
            logger.exception("the timer thread could not deliver an event")
        return 0

    cdef inline bint defers_python(self) except -1:
        return self.green_calls is not None and green_thread() is None

    cdef int start_greenlet(self) except -1:
        if self.green_calls is None:
            self.green_calls_arrived = Signal()
            self.green_calls = collections.deque()
        _thread.start_new_thread(self.make_green_calls, ())
        return 0

    def make_green_calls(self):
        this_thread().is_clock = True
        calls, arrived = self.green_calls, self.green_calls_arrived
        try:
            while True:
                while calls:
                    self.call(calls.popleft())
                arrived.wait()
        except (KeyboardInterrupt, SystemExit):  # from a signal handler; the hub passes it on
            self.start_greenlet()
            raise

    cdef int hand_off(self, PendingCallbacks pending) except -1:
        """On its thread: have what is left of a cancellation done elsewhere."""
        if self.defers_python():
            return self.call(functools.partial(finish_cancellation, pending))
        return self.run_on_helper(pending)

    cdef int forget_parent_process(self) except -1:
        if self.epoll >= 0:
            unistd.close(self.wake_pipe[0])
            unistd.close(self.wake_pipe[1])
            self.epoll = -1
        self.sleeper = NULL
        self.green_calls = None
        self.thread_started = self.thread_claimed = pauses.is_checked = False
        if self.heap.length > 0:
            self.start_thread()
        return 0


cdef Clock clock = Clock()
