# The debug build's checks of each pool, and its counts of live objects.
# Every way in is behind `if DEBUG`, a constant, so a normal build runs none of this.

cdef extern from *:
    ctypedef struct TypeSlots "PyTypeObject":
        PyObject* (*tp_alloc)(TypeSlots*, Py_ssize_t) noexcept
        void (*tp_free)(void*) noexcept
    TypeSlots* type_of "Py_TYPE" (PyObject*) noexcept
    PyObject* PyType_GenericAlloc(TypeSlots*, Py_ssize_t) noexcept
    void PyObject_GC_Del(void*) noexcept


# Invariants

cdef enum:
    MAX_JOBS_WALKED = 32  # of each list at each unlock, or a long queue would take quadratic time


cdef struct CheckedPool:
    Pool* pool
    CheckedPool* next


cdef CheckedPool* checked_pools[MUTEX_COUNT]  # each list is guarded by the mutex of its index


cdef void start_checking(Pool* pool) noexcept nogil:
    cdef CheckedPool* added = <CheckedPool*>PyMem_RawCalloc(1, sizeof(CheckedPool))
    if added == NULL:
        abort()
    lock(pool.mutex)
    added[0] = CheckedPool(pool, checked_pools[pool.mutex - &mutexes[0]])
    checked_pools[pool.mutex - &mutexes[0]] = added
    unlock(pool.mutex)


cdef void stop_checking(Pool* pool) noexcept nogil:
    if pool.mutex == NULL:  # its scheduler was called with the wrong arguments
        return
    lock(pool.mutex)
    cdef CheckedPool** link = &checked_pools[pool.mutex - &mutexes[0]]
    while link[0] != NULL and link[0].pool != pool:
        link = &link[0].next
    cdef CheckedPool* removed = link[0]
    if removed != NULL:
        link[0] = removed.next
    unlock(pool.mutex)
    PyMem_RawFree(removed)


cdef void check_pools_locked(Mutex* mutex) noexcept nogil:
    cdef CheckedPool* checked = checked_pools[mutex - &mutexes[0]]
    while checked != NULL:
        check_pool_locked(checked.pool)
        checked = checked.next


cdef void check_pool_locked(Pool* pool) noexcept nogil:
    cdef int64_t in_lanes = 0
    cdef int64_t forked = 0
    cdef int64_t forked_by_priority = 0
    cdef int priority
    cdef Deque* deque = &pool.deques.orphans
    for priority in range(LANE_COUNT):
        in_lanes += checked_queue_length(&pool.lanes.by_priority[priority], IN_LANE)
        forked_by_priority += pool.deques.by_priority[priority]
    while deque != NULL:
        forked += checked_queue_length(&deque.jobs, IN_DEQUE)
        deque = deque.next
    checked_queue_length(&pool.delayed, DELAYED)
    checked_queue_length(&pool.dormant, DORMANT)
    checked_queue_length(&pool.paused, PAUSED)
    check_links(&pool.held)
    require(in_lanes == pool.lanes.length, 2, "the lanes add up to their total")
    require(
        forked == forked_by_priority == pool.deques.length, 2, "the deques add up to their total"
    )
    require(pool.replies_pending >= 0, 2, "no job replies twice")

    cdef int64_t ended = pool.ended[SUCCEEDED] + pool.ended[FAILED] + pool.ended[CANCELLED]
    require(
        pool.submitted == runnable_locked(pool) + pool.paused.length + pool.held.length + ended,
        4, "submitted = queued + running + blocked + ended",
    )
    require(
        pool.searching > 0 or pool.sleepers == NULL or not can_start_locked(pool),
        6, "a worker is searching, since a job can start and one sleeps",
    )
    require(
        pool.searching >= 0 and pool.searching + used_slots_locked(pool) <= pool.threads,
        9, "every searcher and every job with a slot has a registered thread",
    )
    require(
        pool.helping >= 0 and 0 <= pool.blocked <= used_slots_locked(pool),
        10, "only a job that has a slot gives one up",
    )
    require(
        pool.forkers == 0 or pool.wants_forks or not could_take_forks_locked(pool),
        16, "no fork is private while another worker could take it",
    )
    require(
        0 <= pool.open_loops <= pool.loops <= pool.lanes.length and pool.loop_slots >= 0,
        17, "a loop that has chunks left is in a lane, and its workers have slots",
    )


cdef int64_t checked_queue_length(JobList* jobs, int place) noexcept nogil:
    check_links(jobs)
    cdef Job* job = jobs.last  # so each job is looked at as it arrives
    require(
        job == NULL or ((job.state == QUEUED or job.loop != NULL) and job.place == place),
        2, "a job in a queue is queued, and knows where",
    )
    return jobs.length


cdef void check_links(JobList* jobs) noexcept nogil:
    cdef Job* previous = NULL
    cdef Job* job = jobs.first
    cdef int64_t walked = 0
    while job != NULL and walked < MAX_JOBS_WALKED:
        require(job.in_list == jobs and job.previous == previous, 2, "a job is on one list")
        previous, job = job, job.next
        walked += 1
    require(
        walked == jobs.length and previous == jobs.last if job == NULL else walked < jobs.length,
        2, "a list is as long as it says",
    )


# Live objects. They are counted in their types' allocators, so the classes need no code for it.

cdef enum:
    MAX_COUNTED_TYPES = 16

cdef tuple COUNTED_TYPES = (
    Task, Observers, Payload, Promise, TaskTimeout, Worker, Scope, PendingCallbacks, Ticker,
    Attempt, LoopBody, TokenLinks, CancellationToken, CancellationTokenEx,
    CancellationRegistration,
)

cdef TypeSlots* counted_types[MAX_COUNTED_TYPES]
cdef int64_t live_instances[MAX_COUNTED_TYPES]  # atomic


cdef void count_instances(TypeSlots* kind, int change) noexcept:
    cdef int index
    require(locks_held == 0, 1, "no object is made or freed under a lock")
    for index in range(MAX_COUNTED_TYPES):
        if counted_types[index] == kind:
            add(&live_instances[index], change)


cdef PyObject* allocate_counted(TypeSlots* kind, Py_ssize_t items) noexcept:
    cdef PyObject* made = PyType_GenericAlloc(kind, items)
    count_instances(kind, made != NULL)
    return made


cdef void free_counted(void* instance) noexcept:
    count_instances(type_of(<PyObject*>instance), -1)
    PyObject_GC_Del(instance)


cdef int start_counting() except -1:
    cdef int index
    assert len(COUNTED_TYPES) <= MAX_COUNTED_TYPES
    for index, kind in enumerate(COUNTED_TYPES):
        counted_types[index] = <TypeSlots*><PyObject*>kind
        assert counted_types[index].tp_free == PyObject_GC_Del, kind
        counted_types[index].tp_alloc = allocate_counted
        counted_types[index].tp_free = free_counted
    return 0


def live_objects():
    """How many there are of each counted kind, by name. None, unless this is a debug build."""
    cdef int index
    if not DEBUG:
        return None
    counts = {"Parker": load(&live_parkers)}
    for index, kind in enumerate(COUNTED_TYPES):
        counts[kind.__name__] = load(&live_instances[index])
    return counts


if DEBUG:
    check_guarded_data = check_pools_locked
    start_counting()
