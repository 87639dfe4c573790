# Atomics and locks. None of them needs the GIL.

cdef extern from *:
    """
    #include <pthread.h>
    #include <sched.h>

    #define fx_load(address) __atomic_load_n(address, __ATOMIC_ACQUIRE)
    #define fx_store(address, value) __atomic_store_n(address, value, __ATOMIC_RELEASE)
    #define fx_exchange(address, value) __atomic_exchange_n(address, value, __ATOMIC_ACQ_REL)
    #define fx_add(address, value) __atomic_add_fetch(address, value, __ATOMIC_RELAXED)
    #define fx_increment(address) __atomic_add_fetch(address, 1, __ATOMIC_RELAXED)
    #define fx_replace(address, old, value) __sync_bool_compare_and_swap(address, old, value)

    #if defined(__x86_64__) || defined(__i386__)
    #define fx_relax() __builtin_ia32_pause()
    #elif defined(__aarch64__)
    #define fx_relax() __asm__ __volatile__("yield")
    #else
    #define fx_relax() ((void)0)
    #endif

    #ifdef Py_GIL_DISABLED
    #define FX_FREE_THREADED 1
    #define fx_fence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
    #else
    #define FX_FREE_THREADED 0
    #define fx_fence() ((void)0)  /* the GIL already orders the threads that hold it */
    #endif

    #ifdef FASTEXEC_DEBUG
    #define FX_DEBUG 1
    #else
    #define FX_DEBUG 0
    #endif

    /* A cache line each, so that two locks never slow each other down. */
    typedef struct __attribute__((aligned(64))) { pthread_mutex_t raw; } fx_mutex;
    #define fx_mutex_init(mutex) pthread_mutex_init(&(mutex)->raw, NULL)
    #define fx_lock(mutex) pthread_mutex_lock(&(mutex)->raw)
    #define fx_unlock(mutex) pthread_mutex_unlock(&(mutex)->raw)
    """
    const bint FREE_THREADED "FX_FREE_THREADED"
    const bint DEBUG "FX_DEBUG"  # see debug.pyx

    int64_t load "fx_load" (const int64_t* address) noexcept nogil
    void store "fx_store" (int64_t* address, int64_t value) noexcept nogil
    uint8_t load_byte "fx_load" (const uint8_t* address) noexcept nogil
    void store_byte "fx_store" (uint8_t* address, uint8_t value) noexcept nogil
    void store_pointer "fx_store" (int64_t** address, int64_t* value) noexcept nogil
    int64_t exchange "fx_exchange" (int64_t* address, int64_t value) noexcept nogil
    int64_t add "fx_add" (int64_t* address, int64_t value) noexcept nogil
    int64_t increment "fx_increment" (int64_t* address) noexcept nogil
    bint replace "fx_replace" (int64_t* address, int64_t old, int64_t value) noexcept nogil
    void fence "fx_fence" () noexcept nogil
    void relax "fx_relax" () noexcept nogil
    int sched_yield() noexcept nogil

    ctypedef struct Mutex "fx_mutex":
        pass
    void mutex_init "fx_mutex_init" (Mutex* mutex) noexcept nogil
    void lock_unchecked "fx_lock" (Mutex* mutex) noexcept nogil
    void unlock_unchecked "fx_unlock" (Mutex* mutex) noexcept nogil

    ctypedef void (*ForkHook)() noexcept nogil
    int pthread_atfork(ForkHook before, ForkHook in_parent, ForkHook in_child) noexcept nogil


# Every lock comes from one table, so that fork() can take them all and the child inherits
# consistent data. Owners may share a lock, since locks never nest (invariant 1).
cdef enum:
    MUTEX_COUNT = 64

cdef Mutex mutexes[MUTEX_COUNT]
cdef int64_t mutexes_assigned = 0  # atomic


cdef inline void lock(Mutex* mutex) noexcept nogil:
    if DEBUG:
        check_locking()
    lock_unchecked(mutex)


cdef inline void unlock(Mutex* mutex) noexcept nogil:
    if DEBUG:
        check_unlocking(mutex)
    unlock_unchecked(mutex)


# A latch is a lock for a few instructions, which one thread takes far more often than all others.
# Those others hold a mutex meanwhile, so a forked child never inherits a latch of its own thread's
# that is taken.

cdef inline void take_latch(int64_t* latch) noexcept nogil:
    while exchange(latch, True):
        sched_yield()
    if DEBUG:
        count_latches(1)


cdef inline void release_latch(int64_t* latch) noexcept nogil:
    if DEBUG:
        count_latches(-1)
    store(latch, False)


cdef Mutex* next_mutex() noexcept nogil:
    return &mutexes[increment(&mutexes_assigned) % MUTEX_COUNT]


cdef inline Mutex* mutex_for(void* owner) noexcept nogil:
    """A lock chosen by address, for objects too small and numerous to store a pointer to one."""
    return &mutexes[(<size_t>owner >> 6) % MUTEX_COUNT]


cdef void lock_all() noexcept nogil:
    cdef int index
    for index in range(MUTEX_COUNT):
        lock_unchecked(&mutexes[index])


cdef void unlock_all() noexcept nogil:
    cdef int index
    for index in range(MUTEX_COUNT):
        unlock_unchecked(&mutexes[index])


cdef void init_mutexes() noexcept nogil:
    cdef int index
    for index in range(MUTEX_COUNT):
        mutex_init(&mutexes[index])
    pthread_atfork(lock_all, unlock_all, unlock_all)


init_mutexes()
