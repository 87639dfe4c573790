# parallel_for's task, and a worker's part in it. queue/loops.pyx has a loop's state.

cdef double LONGEST_WAIT_FOR_WORKERS = 0.02


@cython.final
cdef class LoopBody:
    """Owns the loop, and is called when its workers have left it, to say how it went."""

    cdef Loop loop
    cdef object kept  # whatever the loop's pointers lead into

    def __call__(self, CancellationToken token):
        cdef Loop* loop = &self.loop
        if not loop.is_closed:  # a worker that waits for it, and has no spare, runs it alone
            set_deadline(loop, monotonic())
            with nogil:
                while run_chunk(loop):
                    pass
        if loop.code != 0:
            raise KernelError(loop.code)
        if loop.next < loop.count:
            for each in self.kept[0]:
                each.throw_if_cancelled()
            message = f"the task ran for more than {loop.time_limit:g} s"
            raise OperationCancelled(REASONS[BY_TIMEOUT], message)


def address_in(data):
    """The pointer in a capsule, or the start of a contiguous memoryview."""
    if PyCapsule_CheckExact(data):
        return <size_t>PyCapsule_GetPointer(data, PyCapsule_GetName(data))
    return <size_t>PyMemoryView_GET_BUFFER(<memoryview?>data).buf


def submit_loop(
    Scheduler scheduler, size_t kernel, size_t data, kept, int64_t count, int64_t grain,
    reply, priority, dispatch, token, timeout, name,
):
    cdef LoopBody body = LoopBody.__new__(LoopBody)
    cdef TaskCore task = native_task(scheduler, body, reply, priority, dispatch, (), timeout, None)
    set_options(task, name, None)
    task.own_token = new_token()
    cdef CancellationToken parent = task.own_token
    if token is not None:
        parent = checked_token(token, "token")
    body.kept = (task.own_token, parent), kept
    body.loop.kernel = <Kernel>kernel
    body.loop.data = <void*>data
    body.loop.count = count
    body.loop.grain = grain
    body.loop.cancel_flags[0] = &task.own_token.record.flag.is_set
    body.loop.cancel_flags[1] = &parent.record.flag.is_set
    body.loop.deadline = INFINITY
    body.loop.time_limit = task.extras.time_limit  # the clock would need the GIL to keep it
    task.extras.time_limit = INFINITY
    task.job.loop = &body.loop
    cdef int64_t chunks = (count + grain - 1) // grain
    if not scheduler.closed:
        scheduler.spawn_workers(chunks)
        let_workers_fall_asleep(&scheduler.pool)
    offer(task, token, NO_WAIT, True)
    if load(&body.loop.next) < count:  # with a short idle_timeout, those may have gone again
        scheduler.spawn_workers(chunks - 1 - load(&body.loop.workers))
    return task


cdef int let_workers_fall_asleep(Pool* pool) except -1:
    """A worker that is new, or has just ended a task, needs the GIL, which the caller may keep."""
    cdef double give_up = monotonic() + LONGEST_WAIT_FOR_WORKERS
    cdef int64_t awake
    cdef Parker* sleeper
    while True:
        lock(pool.mutex)
        awake = 0 if runnable_locked(pool) else pool.threads - used_slots_locked(pool)
        sleeper = pool.sleepers
        while sleeper != NULL:
            awake -= 1
            sleeper = sleeper.next
        unlock(pool.mutex)
        if awake <= 0 or monotonic() > give_up or threads_are_green():
            return 0
        with nogil:
            sched_yield()


cdef Job* serve_loops(Pool* pool, Deque* own, Parker* parker, double linger) noexcept nogil:
    """For a worker that has just woken: run loops, and wait up to `linger` seconds for more.

    Return a job to end. Or else return NULL, as a searcher, when the worker needs the GIL.
    """
    cdef Job* job
    cdef int64_t worker_count
    cdef double now = monotonic()
    lock(pool.mutex)
    if not remove_sleeper_locked(&pool.sleepers, parker):
        pool.searching -= 1
    while True:
        if can_start_locked(pool):
            job = choose_locked(pool, own)
            if job.loop == NULL:
                break
            join_loop_locked(pool, job, now)
            worker_count = pool.worker_count
            unlock(pool.mutex)
            own.joined_loop_at = now
            while run_chunk(job.loop) and not is_outranked(pool, job.priority):
                if load(&pool.worker_count) < worker_count:
                    break
            own.left_loop_at = now = monotonic()
            lock(pool.mutex)
            if leave_loop_locked(pool, job, own):
                notify_locked(pool)
                unlock(pool.mutex)
                return job
            if pool.forkers:
                update_demand_locked(pool)
        elif pool.closed or now >= own.left_loop_at + linger:
            break
        else:
            add_sleeper_locked(&pool.sleepers, parker)
            notify_locked(pool)
            unlock(pool.mutex)
            spin(parker, &pool.worker_spin_credit)
            park(parker, own.left_loop_at + linger)
            now = monotonic()
            lock(pool.mutex)
            if not remove_sleeper_locked(&pool.sleepers, parker):
                pool.searching -= 1
    pool.searching += 1
    notify_locked(pool)
    unlock(pool.mutex)
    return NULL
