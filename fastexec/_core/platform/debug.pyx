# The debug build's checks of locking. Defining FASTEXEC_DEBUG turns them on.

cdef extern from *:
    """
    static __thread int fx_locks_held;
    """
    int locks_held "fx_locks_held"  # by this thread

# Called before each unlock, to check whatever that mutex guards. The scheduler sets it.
cdef void (*check_guarded_data)(Mutex* mutex) noexcept nogil
cdef int64_t live_parkers = 0  # atomic


cdef void require(bint holds, int invariant, const char* claim) noexcept nogil:
    if not holds:
        fprintf(stderr, "fastexec: invariant %d is broken: expected that %s\n", invariant, claim)
        abort()


cdef void check_locking() noexcept nogil:
    global locks_held
    require(locks_held == 0, 1, "locks never nest")
    locks_held += 1


cdef void check_unlocking(Mutex* mutex) noexcept nogil:
    global locks_held
    require(locks_held == 1, 1, "only a lock that is held is released")
    locks_held -= 1
    if check_guarded_data != NULL:
        check_guarded_data(mutex)


cdef void count_latches(int change) noexcept nogil:
    """A latch counts as a lock, so that nothing is locked, made or freed under it."""
    global locks_held
    locks_held += change
