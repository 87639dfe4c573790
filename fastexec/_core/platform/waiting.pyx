# Every blocking wait. The main thread pumps replies meanwhile, and a worker gives up its slot.

# A signal interrupts only the thread that it is delivered to, which need not be the main one.
cdef double SIGNAL_CHECK_INTERVAL = 0.05
# A blocked worker with no spare looks this often for awaited work that it can run itself. That
# work may be queued after the wait begins, and have no other thread to run on.
cdef double HELP_INTERVAL = 0.02


cdef struct Condition:
    Mutex* mutex
    Parker** waiters  # whoever makes the condition true wakes these, under the lock
    bint (*holds_locked)(void* subject) noexcept nogil
    void* subject
    int64_t* spin_credit  # NULL where spinning is not worth trying
    const int64_t* progress  # of a stream of brief jobs that holds the GIL, or NULL


cdef inline Condition condition_of(
    Mutex* mutex, Parker** waiters, bint (*holds_locked)(void*) noexcept nogil, void* subject
) noexcept:
    return Condition(mutex, waiters, holds_locked, subject, NULL, NULL)


cdef bint holds_now(Condition* condition) noexcept nogil:
    lock(condition.mutex)
    cdef bint holds = condition.holds_locked(condition.subject)
    unlock(condition.mutex)
    return holds


cdef bint wait_until(Condition condition, double deadline) except -1:
    """Block until the condition holds (True) or the deadline passes (False)."""
    if mailbox.is_empty() and holds_now(&condition):
        return True
    cdef bint is_main = on_main_thread()
    cdef bint pumped = False
    cdef bint holds, sleeps
    cdef double now = monotonic()
    cdef double pump_from = now + mailbox.pump_delay() if is_main else INFINITY
    cdef double wake_at = deadline
    cdef Parker* parker = parker_new()
    try:
        while True:
            # Handlers and replies may themselves wait, so they run only while the parker is on no
            # list of sleepers.
            if is_main:
                PyErr_CheckSignals()
                pumped = now >= pump_from and mailbox.pump_one()
                wake_at = min(deadline, now + SIGNAL_CHECK_INTERVAL)
                if now < pump_from:
                    wake_at = min(wake_at, pump_from)

            lock(condition.mutex)
            holds = condition.holds_locked(condition.subject)
            sleeps = not holds and not pumped and now < deadline
            if sleeps:
                add_sleeper_locked(condition.waiters, parker)
            unlock(condition.mutex)

            if sleeps:
                holds = sleep_on_list(&condition, parker, wake_at, now >= pump_from)
            if holds or now >= deadline:
                return holds
            now = monotonic()
    finally:
        parker_free(parker)


cdef bint sleep_on_list(Condition* condition, Parker* parker, double until, bint pumps) except -1:
    cdef bint holds
    try:
        if pumps and not mailbox.wake_on_post(parker):
            pass
        elif threads_are_green():
            park_greenlet(parker, until)
        else:
            with nogil:
                if condition.spin_credit != NULL:
                    spin(parker, condition.spin_credit)
                park(parker, until)
                if condition.progress != NULL:
                    spin_through_burst(condition.progress)
    finally:
        if pumps:
            mailbox.wake_on_post(NULL)
        lock(condition.mutex)
        remove_sleeper_locked(condition.waiters, parker)
        holds = condition.holds_locked(condition.subject)
        unlock(condition.mutex)
    return holds


cdef int park_greenlet(Parker* parker, double deadline) except -1:
    """Like park(), while other greenlets run. It raises what one of them throws at this one."""
    sleepers = green.sleepers_here()
    parker.green_pipe = sleepers.pipe
    try:
        if replace(&parker.state, AWAKE, ASLEEP):
            sleepers.sleep(<size_t>parker, -1 if deadline == INFINITY else seconds_until(deadline))
    finally:
        store(&parker.state, AWAKE)
    return 0


cdef bint wait_for_work(Condition condition, double deadline, awaited) except -1:
    """Wait for something that other tasks bring about, without starving them (invariant 10).

    `awaited` is the task or scope that is waited for, if the wait is for one.
    """
    cdef WorkerBase worker = worker_to_cover()
    if worker is None or deadline <= monotonic() or holds_now(&condition):
        return wait_until(condition, deadline)
    try:
        if worker.block() or awaited is None or deadline != INFINITY:
            return wait_until(condition, deadline)
        while True:
            worker.help_towards(awaited)
            if wait_until(condition, monotonic() + HELP_INTERVAL):
                return True
    finally:
        worker.unblock()


cdef WorkerBase worker_to_cover():
    """This thread's worker, if a wait here should count as blocking."""
    cdef WorkerBase worker = worker_here()
    return worker if worker is not None and worker.may_block() else None


cdef bint is_raised(void* flag) noexcept nogil:
    return (<bint*>flag)[0]


cdef int sleep_until(double until) except -1:
    cdef bint never = False
    cdef Parker* nobody = NULL
    return wait_until(condition_of(mutex_for(&never), &nobody, is_raised, &never), until)


@cython.final
cdef class Signal:
    """An event whose waits pump. A successful wait clears it."""

    # Guarded by mutex_for(self)
    cdef bint raised
    cdef Parker* waiters

    cpdef void set(self) noexcept:
        cdef Mutex* mutex = mutex_for(<void*>self)
        lock(mutex)
        self.raised = True
        wake_all_locked(&self.waiters)
        unlock(mutex)

    cdef Condition condition(self) noexcept:
        return condition_of(mutex_for(<void*>self), &self.waiters, is_raised, &self.raised)

    def wait(self, double deadline=INFINITY):
        """Wait for work to set it, until a time on the monotonic clock."""
        cdef Condition condition = self.condition()
        if not wait_for_work(condition, deadline, None):
            return False
        lock(condition.mutex)
        self.raised = False
        unlock(condition.mutex)
        return True
