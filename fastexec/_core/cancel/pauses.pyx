# How long the process has been paused: by SIGSTOP, Ctrl-Z or a suspended container.
#
# The monotonic clock runs on through a pause. So, while any task has a timeout, a thread wakes at
# short intervals, and a long gap counts as a pause. It never takes the GIL, so a program that
# is only busy leaves no gap.

cdef double PAUSE_CHECK_INTERVAL = 0.05

cdef enum:
    PAUSE_CHECKS_BEFORE_RETIRING = 10


cdef struct Pauses:
    Mutex* mutex  # the clock's; guards the rest
    int64_t timeouts  # how many task timeouts are armed
    bint is_checked  # a thread is checking for pauses, or is being started
    double last_running_at
    double total


cdef Pauses pauses
pauses.mutex = next_mutex()


cdef double time_paused_locked() noexcept nogil:
    cdef double now = monotonic()
    cdef double lateness = now - pauses.last_running_at - PAUSE_CHECK_INTERVAL
    if pauses.is_checked and lateness > PAUSE_CHECK_INTERVAL:
        pauses.total += lateness
    pauses.last_running_at = now
    return pauses.total


cdef void start_checking_for_pauses() noexcept nogil:
    lock(pauses.mutex)
    cdef bint was_checked = pauses.is_checked
    if not was_checked:
        pauses.last_running_at = monotonic()
        pauses.is_checked = True
    unlock(pauses.mutex)
    if not was_checked and <long>PyThread_start_new_thread(check_for_pauses, NULL) == -1:
        lock(pauses.mutex)
        pauses.is_checked = False  # the next timeout tries again
        unlock(pauses.mutex)


cdef void check_for_pauses(void* unused) noexcept nogil:
    cdef int needless_checks = 0
    while needless_checks < PAUSE_CHECKS_BEFORE_RETIRING:
        unistd.usleep(<unsigned int>(PAUSE_CHECK_INTERVAL * 1e6))
        lock(pauses.mutex)
        time_paused_locked()
        needless_checks = 0 if pauses.timeouts > 0 else needless_checks + 1
        pauses.is_checked = needless_checks < PAUSE_CHECKS_BEFORE_RETIRING
        unlock(pauses.mutex)
