# A pool together with its tasks: the changes to one task that need the pool's lock.

# Waking a waiter for each of a stream of tiny process tasks costs as much as running them, so the
# waiter first sleeps while a few finish. On threads, the GIL has the same effect.
cdef int64_t STREAM_LENGTH = 16
cdef double STREAM_SLEEP = 200e-6


cdef bint job_is_done(void* job) noexcept nogil:
    return is_done(<Job*>job)


cdef inline Pool* pool_of(TaskCore task) noexcept:
    return &(<TaskQueue>task.owner).pool


cdef inline void withdraw_task_locked(
    Pool* pool, TaskCore task, int64_t state, double now
) noexcept:
    """The caller adopts the queue's reference. A task that is in no queue gets one here."""
    if task.job.place == OUTSIDE:
        Py_INCREF(task)
    withdraw_locked(pool, &task.job, state, now)


cdef class TaskQueue(TaskOwner):
    """The half of a Scheduler that involves no threads. TaskOwner documents its methods."""

    cdef Pool pool

    cdef inline void lock_for(self, TaskCore task) noexcept:
        """Take the pool's lock, and see that it guards this task (invariant 16)."""
        lock(self.pool.mutex)
        claim_locked(&self.pool, &task.job)

    cdef CancellationTokenEx token_of(self, TaskCore task):
        cdef CancellationTokenEx fresh = new_token()
        self.lock_for(task)
        if task.own_token is None:
            task.own_token = fresh
        token = task.own_token
        unlock(self.pool.mutex)
        return token

    cdef Observers observers_of(self, TaskCore task):
        cdef Observers fresh = Observers.__new__(Observers)
        self.lock_for(task)
        if task.observers is None:
            fresh.announced = is_done(&task.job)
            fence()  # it is read without the lock
            task.observers = fresh
        unlock(self.pool.mutex)
        return task.observers

    cdef object snapshot_of(self, TaskCore task):
        cdef Mutex* mutex = self.pool.mutex
        cdef Job job
        self.lock_for(task)
        job = task.job
        token = task.own_token
        cdef bint signalled = token is not None and token.record.flag.is_set
        reply_error = None if task.observers is None else task.observers.reply_error
        unlock(mutex)
        return TaskSnapshot(
            task.id,
            STATES[job.state],
            PRIORITIES[job.priority],
            job.queued_at,
            job.started_at or None,
            job.finished_at or None,
            token.reason if signalled else None,
            token.message() if signalled else None,
            describe(task.outcome) if job.state == FAILED else None,
            reply_error,
        )

    cdef bint is_active(self, TaskCore task) noexcept:
        """Whether it is running, or queued for a worker and not for another task."""
        self.lock_for(task)
        cdef bint active = task.job.state == RUNNING or (
            task.job.state == QUEUED and task.job.place != DORMANT
        )
        unlock(self.pool.mutex)
        return active

    cdef bint wait_for(self, TaskCore task, double deadline) except -1:
        cdef Pool* pool = &self.pool
        if deadline == INFINITY and is_running_here(task):
            raise RuntimeError("a task cannot wait for itself")
        cdef Condition done = condition_of(pool.mutex, &task.job.waiters, job_is_done, &task.job)
        self.lock_for(task)
        cdef int64_t jobs = pool.lanes.length + pool.held.length
        cdef bint is_quick = pool.latest_duration < STREAM_SLEEP
        cdef bint streaming = is_quick and pool.lanes.length >= STREAM_LENGTH
        unlock(pool.mutex)
        if jobs <= 1:  # with more jobs, spinning would take a core from the workers
            done.spin_credit = &pool.waiter_spin_credit
        elif streaming and self.in_processes:
            sleep_until(min(deadline, monotonic() + STREAM_SLEEP))
        elif streaming:
            done.progress = &pool.ended[SUCCEEDED]
        return wait_for_work(done, deadline, task)

    cdef bint withdraw(
        self, TaskCore task, int reason, str message, bint even_if_running, PendingCallbacks pending
    ) except -1:
        cdef Pool* pool = &self.pool
        cdef CancellationTokenEx token = self.token_of(task)
        cdef double now = monotonic()
        cdef TaskCore origin = None
        cdef bint won = False
        lock(pool.mutex)
        cdef bint is_accepted = load(&task.job.state) != NEW  # or it might yet turn private
        claim_locked(pool, &task.job)
        cdef bint queued = is_accepted and task.job.state == QUEUED
        if queued or (is_accepted and even_if_running and task.job.state == RUNNING):
            won = token.publish(reason, message, now)
        if queued:
            withdraw_task_locked(pool, task, CANCELLED, now)
            origin = task.origin  # freed after the lock
            task.origin = None
        unlock(pool.mutex)
        if won:
            pending.tokens.append(token)
        if queued:
            pending.withdrawn.append(adopt(task.job.task))
        if origin is not None and origin.observers is not None:
            origin.observers.followers.pop(task, None)
        return queued

    cdef int request_stop(self, TaskCore task, int request) except -1:
        lock(self.pool.mutex)
        task.job.stop_request = max(task.job.stop_request, request)
        unlock(self.pool.mutex)
        return 0

    cdef bint end_without_worker(
        self, TaskCore task, int64_t expected, int64_t state, outcome, PendingCallbacks pending
    ) except -1:
        cdef Pool* pool = &self.pool
        cdef double now = monotonic()
        lock(pool.mutex)
        cdef bint decided = task.job.state == expected
        if decided:
            task.outcome = outcome
            if task.job.deque == NULL:
                withdraw_task_locked(pool, task, state, now)
            else:  # its worker still holds it, and will drop the body's outcome
                decide_locked(&task.job, state, now)
                Py_INCREF(task)
            _origin = task.origin  # freed after the lock
            task.origin = None
        unlock(pool.mutex)
        if decided:
            pending.withdrawn.append(adopt(task.job.task))
        return decided

    cdef bint claim(self, TaskCore task) except -1:
        cdef Mutex* mutex = self.pool.mutex
        cdef double now = monotonic()
        lock(mutex)
        cdef bint claimed = task.job.state == QUEUED
        if claimed:
            task.job.started_at = now
            store(&task.job.state, RUNNING)
        unlock(mutex)
        return claimed

    cdef int note_reply(self, TaskCore task, str error) except -1:
        cdef Observers observers = None if error is None else task.get_observers()
        lock(self.pool.mutex)
        if observers is not None:
            observers.reply_error = error
        replied_locked(&self.pool, &task.job)
        unlock(self.pool.mutex)
        return 0


def take_out_call(TaskCore task):
    """Take a standard task off the queue, unfinished, for the program to run or end.

    Return (function, args, kwargs), or None if it has started. The stats count it as cancelled.
    """
    cdef Pool* pool = pool_of(task)
    lock(pool.mutex)
    cdef bint is_waiting = task.job.state == QUEUED and task.job.place == IN_LANE
    if is_waiting and task.job.is_standard:
        take_out_locked(pool, &task.job)
        function, arguments, call_state = task.function, task.arguments, task.call_state
    unlock(pool.mutex)
    if not is_waiting:
        return None
    if not task.job.is_standard:  # a continuation, which no work item can stand for
        task.cancel_now(BY_USER, "", False)
        return None
    show_to_collector(adopt(task.job.task))  # the program may drop it without ending it
    return function, unpack_arguments(arguments), call_state or {}
