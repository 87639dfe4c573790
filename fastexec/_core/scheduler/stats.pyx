# A pool's counters, as ExecutorStats.

cdef object stats_of(Pool* live_pool):
    cdef Pool pool
    cdef Deque* totals = &pool.deques.orphans
    cdef Deque* deque
    cdef Job* job
    cdef int priority
    cdef int64_t waiting
    cdef int64_t[LANE_COUNT] paused = [0, 0, 0, 0]
    lock(live_pool.mutex)
    share_all_locked(live_pool)
    pool = live_pool[0]
    deque = totals.next
    while deque != NULL:
        take_latch(&deque.latch)
        add_durations(&totals.queue_waits, &deque.queue_waits)
        add_durations(&totals.run_times, &deque.run_times)
        release_latch(&deque.latch)
        deque = deque.next
    job = pool.paused.first
    while job != NULL:
        paused[job.priority] += 1
        job = job.next
    unlock(live_pool.mutex)

    # The most urgent jobs count as running if slots are free for them (invariant 4).
    cdef int64_t runnable = runnable_locked(&pool) - pool.open_loops
    cdef int64_t promised = min(runnable, free_slots_locked(&pool))
    cdef int64_t unplaced = promised
    queued = dict.fromkeys(PRIORITIES)
    for priority in reversed(range(LANE_COUNT)):
        waiting = pool.lanes.by_priority[priority].length + pool.deques.by_priority[priority]
        waiting -= pool.open_loops_by_priority[priority]
        queued[PRIORITIES[priority]] = max(waiting - unplaced, 0) + paused[priority]
        unplaced = max(unplaced - waiting, 0)
    return ExecutorStats(
        worker_count=pool.worker_count,
        queue_capacity=None if pool.capacity == UNBOUNDED else pool.capacity,
        thread_count=pool.threads,
        queued_count=runnable - promised + pool.paused.length,
        queued_by_priority=MappingProxyType(queued),
        running_count=pool.held.length - pool.helping - pool.blocked + pool.open_loops + promised,
        blocked_count=pool.blocked + pool.helping,
        submitted_count=pool.submitted,
        succeeded_count=pool.ended[SUCCEEDED],
        failed_count=pool.ended[FAILED],
        cancelled_count=pool.ended[CANCELLED],
        rejected_count=pool.rejected,
        retry_count=pool.retries,
        restart_count=pool.restarts,
        queue_wait=percentiles_of(&totals.queue_waits),
        run_time=percentiles_of(&totals.run_times),
    )


cdef object percentiles_of(Durations* durations):
    return Percentiles(
        percentile_of(durations, 50), percentile_of(durations, 90), percentile_of(durations, 99)
    )
