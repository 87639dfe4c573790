# Putting one thread to sleep and waking it, without the GIL.

cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    const int PY_LOCK_ACQUIRED
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)
    void PyThread_release_lock(PyThread_type_lock)
    unsigned long PyThread_get_thread_ident()
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)


cdef extern from * nogil:
    """
    #include <fcntl.h>
    #include <unistd.h>

    #define fx_open_nonblocking_pipe(ends) pipe2(ends, O_NONBLOCK | O_CLOEXEC)
    """
    int open_nonblocking_pipe "fx_open_nonblocking_pipe" (int* ends)


cdef enum:
    AWAKE
    ASLEEP
    NOTIFIED

cdef enum:
    SPIN_CREDIT = 8  # failed spins in a row before spinning stops
    SPIN_PROBE_INTERVAL = 128  # sleeps before it is tried again

cdef double SPIN_SECONDS = 50e-6
cdef double HANDOVER_SECONDS = 2e-6
cdef double BURST_SPIN_SECONDS = 300e-6
cdef double LONGEST_SLEEP = 86400.0  # keeps the microseconds within range

cdef int64_t spins_begun = 0  # atomic. Each one means that a thread has just released the GIL.


cdef struct Parker:
    int64_t spins_at_wake_up  # atomic
    int64_t state  # atomic
    PyThread_type_lock wake_lock  # held, except between a wake-up and its sleeper's return
    int green_pipe  # or -1. A greenlet is woken through it instead: see green.py.
    Parker* next  # guarded by the lock of the list that it is on


cdef Parker* parker_new() except NULL:
    # It is on the heap because a forked child inherits lists of parkers, and reuses the stacks of
    # the threads that they belonged to.
    cdef Parker* parker = <Parker*>PyMem_RawCalloc(1, sizeof(Parker))
    if parker != NULL:
        parker.green_pipe = -1
        parker.wake_lock = PyThread_allocate_lock()
        if parker.wake_lock != NULL:
            PyThread_acquire_lock(parker.wake_lock, True)
            if DEBUG:
                add(&live_parkers, 1)
            return parker
    PyMem_RawFree(parker)
    raise MemoryError()


cdef void parker_free(Parker* parker) noexcept nogil:
    if DEBUG:
        add(&live_parkers, -1)
    PyThread_release_lock(parker.wake_lock)
    PyThread_free_lock(parker.wake_lock)
    PyMem_RawFree(parker)


cdef inline void unpark(Parker* parker) noexcept nogil:
    store(&parker.spins_at_wake_up, load(&spins_begun))
    if exchange(&parker.state, NOTIFIED) != ASLEEP:
        return
    if parker.green_pipe < 0:
        PyThread_release_lock(parker.wake_lock)
    else:
        write_address(parker.green_pipe, parker)


cdef inline double seconds_until(double deadline) noexcept nogil:
    return min(max(deadline - monotonic(), 0.0), LONGEST_SLEEP)


cdef void park(Parker* parker, double deadline) noexcept nogil:
    """Sleep until unparked, the deadline or a signal. An earlier unpark counts (invariant 5)."""
    cdef double seconds
    cdef bint acquired
    if not replace(&parker.state, AWAKE, ASLEEP):
        store(&parker.state, AWAKE)
        return
    seconds = seconds_until(deadline)
    acquired = PY_LOCK_ACQUIRED == PyThread_acquire_lock_timed(
        parker.wake_lock, -1 if deadline == INFINITY else <long long>(seconds * 1e6) + 1, True
    )
    if exchange(&parker.state, AWAKE) == NOTIFIED and not acquired:
        # The waker saw this thread asleep, and is about to release wake_lock. Take that release
        # now, or it would end the next sleep early.
        PyThread_acquire_lock(parker.wake_lock, True)


cdef void spin(Parker* parker, int64_t* credit) noexcept nogil:
    """Watch briefly for a wake-up, which is far cheaper than sleeping through a short wait.

    `credit` records recent failures, so that spinning stops if waits are long or cores scarce.
    """
    cdef int64_t balance = load(credit)
    cdef double give_up
    increment(&spins_begun)
    if balance > 0:
        give_up = monotonic() + SPIN_SECONDS
        while monotonic() < give_up:
            if load(&parker.state) == NOTIFIED:
                store(credit, SPIN_CREDIT)
                await_handover(parker)
                return
            relax()
    store(credit, SPIN_CREDIT if balance <= -SPIN_PROBE_INTERVAL else balance - 1)


cdef inline void await_handover(Parker* parker) noexcept nogil:
    """Give the waker a moment to release the GIL. Asking while it is held would mean sleeping."""
    cdef double give_up = monotonic() + HANDOVER_SECONDS
    while not FREE_THREADED and load(&spins_begun) == load(&parker.spins_at_wake_up):
        if monotonic() > give_up:
            return
        relax()


cdef void spin_through_burst(const int64_t* progress) noexcept nogil:
    """Stay awake while the GIL's holder works through a short burst, which `progress` counts.

    Asking for the GIL before it is free would mean a second sleep, and a second slow wake-up.
    It stops once `progress` stands still, so it never keeps the holder off a core.
    """
    cdef double now = monotonic()
    cdef double give_up = now + BURST_SPIN_SECONDS
    cdef double next_look
    cdef int64_t seen = -1
    while not FREE_THREADED and now < give_up and seen != load(progress):
        seen = load(progress)
        next_look = now + 2 * HANDOVER_SECONDS
        while now < next_look:
            relax()
            now = monotonic()


# A list of sleepers, newest first. Waking happens under the list's lock, and a sleeper takes
# that lock before it frees its parker, so a waker never touches a freed one.

cdef inline void add_sleeper_locked(Parker** sleepers, Parker* parker) noexcept nogil:
    parker.next = sleepers[0]
    sleepers[0] = parker


cdef bint remove_sleeper_locked(Parker** sleepers, Parker* parker) noexcept nogil:
    """Return False if a waker has already taken the parker off the list."""
    while sleepers[0] != NULL:
        if sleepers[0] == parker:
            sleepers[0] = parker.next
            return True
        sleepers = &sleepers[0].next
    return False


cdef inline void wake_one_locked(Parker** sleepers) noexcept nogil:
    cdef Parker* parker = sleepers[0]
    sleepers[0] = parker.next
    unpark(parker)


cdef inline void wake_all_locked(Parker** sleepers) noexcept nogil:
    while sleepers[0] != NULL:
        wake_one_locked(sleepers)


# A thread that sleeps in poll() is woken through a pipe instead.

cdef inline bint write_address(int descriptor, void* address) noexcept nogil:
    return unistd.write(descriptor, &address, sizeof(address)) > 0


cdef inline bint write_byte(int descriptor) noexcept nogil:
    return unistd.write(descriptor, <const char*>b"!", 1) == 1


cdef inline bint read_byte(int descriptor) noexcept nogil:
    cdef char byte
    return unistd.read(descriptor, &byte, 1) == 1
