# A worker thread: take a task, run it, reply, and sleep when there is none.

cdef double SPARE_IDLE_TIMEOUT = 0.25  # how long an idle spare stays, in case another task blocks
cdef double GIL_OFFER_INTERVAL = 0.001

# Only bytecode hands the GIL to a thread that asks for it. Releasing and retaking it does not:
# that wakes the other thread too late, and restarts its wait.
cdef object offer_gil = eval("lambda: None", {})


cdef void let_other_threads_run() noexcept:
    if not threads_are_green():
        offer_gil()
        return
    try:
        green.let_others_run()
    except BaseException as error:  # this worker may have started its next task already
        green.pass_on_interruption(error)


cdef bint job_has_replied(void* job) noexcept nogil:
    return not (<Job*>job).reply_pending


cdef TaskTimeout timeout_of(TaskCore task):
    cdef TaskTimeout timeout = TaskTimeout.__new__(TaskTimeout)
    timeout.task = task
    return timeout


cdef inline Worker current_worker():
    return <Worker>worker_here()


@cython.final
cdef class Worker(WorkerBase):
    cdef Scheduler scheduler
    cdef Pool* pool
    cdef Parker* parker
    cdef int generation
    cdef Deque deque  # guarded by the pool's lock
    # The thread that starts it writes `registered`, and then sets `gate`
    cdef Signal gate
    cdef bint registered
    # The rest belongs to its own thread
    cdef Runner runner
    cdef ThreadState thread
    cdef Job* job  # the innermost one that it holds, if any
    cdef int block_depth  # how many waits and blocking() sections that one is inside
    cdef bint is_covered
    cdef double offered_gil_at
    cdef double pause  # until the next attempt of the body that has just run
    cdef int64_t last_fork_id
    cdef object outcome  # of the body that has just run, until the task has it
    # One token is reused for task after task, until a body keeps it or somebody cancels it.
    # Its successor is made in advance, since nothing may be allocated under the lock.
    cdef CancellationTokenEx token
    cdef CancellationTokenEx next_token

    def __cinit__(self, Scheduler scheduler):
        self.scheduler = scheduler
        self.pool = &scheduler.pool
        self.generation = process_generation
        self.parker = parker_new()
        self.gate = Signal()
        self.token = new_token()
        self.runner = scheduler.make_runner()

    def __dealloc__(self):
        if self.parker != NULL:
            parker_free(self.parker)

    cdef int open_gate(self) except -1:
        """For the thread that started it: let it work if it was registered, and exit if not."""
        self.gate.set()
        if not self.registered:
            self.runner.close()
        return 0

    def serve(self, on_arrival):
        this_thread().worker = self
        on_arrival()
        wait_until(self.gate.condition(), INFINITY)
        if not self.registered:
            return
        self.thread = self.runner.thread = this_thread()
        pin_thread_state(self.thread)
        try:
            self.work()
            self.runner.close()
        finally:
            pin_thread_state(None)
            self.thread = self.runner.thread = None
            if self.generation == process_generation:
                lock(self.pool.mutex)
                leave_locked(self.pool)
                unlock(self.pool.mutex)

    cdef int work(self) except -1:
        cdef TaskCore task = None
        while self.generation == process_generation:
            if task is None:
                if not self.runner.ready and not self.prepare():
                    break
                task = self.wait_for_task()
                if task is None:
                    break
            task = self.execute(task, False)
        return 0

    cdef bint prepare(self) except -1:
        """Get ready for tasks, or else retire and return False."""
        cdef Pool* pool = self.pool
        cdef bint unneeded
        cdef bint has_tried = False
        while not self.runner.ready:
            lock(pool.mutex)
            unneeded = (pool.closed or has_tried) and (pool.halted or runnable_locked(pool) == 0)
            if unneeded:  # in the same critical section, since a drain may yet admit something
                retire_locked(pool, &self.deque)
            unlock(pool.mutex)
            if unneeded:
                return False
            has_tried = True
            try:
                self.runner.ready = self.scheduler.failure is not None or self.runner.prepare()
            except BaseException as error:
                self.scheduler.fail_with(error)
                self.runner.ready = True
        return True

    # Finding work

    cdef TaskCore wait_for_task(self):
        """The next task, or None once this thread has retired."""
        cdef Pool* pool = self.pool
        cdef double now = monotonic()
        cdef double idle_since = now
        cdef double wake_at
        cdef PyObject* task
        cdef Job* loop
        cdef bint has_loop
        if not FREE_THREADED:
            self.scheduler.shared_snapshot = None
        lock(pool.mutex)
        while True:
            task = self.take_locked(now)
            wake_at = self.retirement_time_locked(idle_since, now)
            has_loop = task == NULL and can_start_locked(pool)
            if has_loop:
                pool.searching += 1
            elif task != NULL or wake_at <= now:
                break
            else:
                add_sleeper_locked(&pool.sleepers, self.parker)
            unlock(pool.mutex)
            loop = self.wait_without_gil(wake_at, has_loop)
            if loop != NULL:
                return <TaskCore>adopt(loop.task)
            now = monotonic()
            idle_since = max(idle_since, self.deque.left_loop_at)
            lock(pool.mutex)
            if not remove_sleeper_locked(&pool.sleepers, self.parker):
                pool.searching -= 1
        if task == NULL:
            retire_locked(pool, &self.deque)
        notify_locked(pool)
        unlock(pool.mutex)
        return None if task == NULL else <TaskCore>adopt(task)

    cdef inline Job* wait_without_gil(self, double until, bint has_loop) noexcept:
        """Sleep, unless there is a loop to run. Return a loop that this worker must end, if any."""
        cdef double linger = min(self.scheduler.idle_timeout, SPARE_IDLE_TIMEOUT)
        if threads_are_green():
            linger = 0
            if not has_loop:
                try:
                    park_greenlet(self.parker, until)
                except BaseException as error:  # it is still listed as a sleeper, so it must go on
                    green.pass_on_interruption(error)
                return NULL
        with nogil:
            if not has_loop:
                spin(self.parker, &self.pool.worker_spin_credit)
                park(self.parker, until)
            if has_loop or load(&self.pool.loops) > 0:
                return serve_loops(self.pool, &self.deque, self.parker, linger)
            if load(&self.pool.lanes.length) > 2:  # more arrived while it woke
                spin_through_burst(&self.pool.submitted)
        return NULL

    cdef inline double retirement_time_locked(self, double idle_since, double now) noexcept:
        cdef Pool* pool = self.pool
        cdef double timeout = self.scheduler.idle_timeout
        if pool.closed:
            return now
        if pool.threads > pool.worker_count:
            return idle_since + min(timeout, SPARE_IDLE_TIMEOUT)
        return idle_since + timeout if pool.threads > pool.min_workers else INFINITY

    cdef inline PyObject* take_locked(self, double now) noexcept:
        """Start the most urgent task, and return the queue's reference to it. Not a loop."""
        share_all_locked(self.pool)
        if not can_start_locked(self.pool):
            return NULL
        cdef Job* job = choose_locked(self.pool, &self.deque)
        if job.loop != NULL:
            return NULL
        if self.scheduler.in_processes:
            job = prefer_locked(self.pool, job, &self.deque, now)
            self.deque.affinity = affinity_locked(job)
        start_locked(self.pool, job, &self.deque, now)
        if (<TaskCore>job.task).own_token is None:
            (<TaskCore>job.task).own_token = self.token
        return job.task

    # Running a task

    cdef TaskCore execute(self, TaskCore task, bint nested):
        """Run a started task, deliver its outcome, and start the next task if there is one."""
        cdef Pool* pool = self.pool
        cdef PyObject* following = NULL
        self.job = &task.job
        cdef int64_t state = self.run_body(task)
        if self.generation != process_generation:
            return None  # the body forked, and this is the child
        outcome, self.outcome = self.outcome, None
        if self.next_token is None:
            self.next_token = new_token()
        cdef double now = monotonic()
        if PyObject_IS_GC(outcome):  # a cycle through it is likely, and may be large
            show_to_collector(task)
        if state == QUEUED:
            if self.pause_task(task, nested):
                return None
            state = CANCELLED
        if nested and self.end_privately(task, state, outcome, now):
            self.finish_with(task, False, now)
            return None

        lock(pool.mutex)
        if self.deque.is_forking and not nested:
            stop_forking_locked(pool, &self.deque)
        cdef bint is_decided_here = task.job.state == RUNNING  # False if set_result() came first
        if is_decided_here:
            task.outcome = outcome
            decide_locked(&task.job, state, now)
        self.reclaim_token_locked(task)
        _origin = task.origin  # freed after the lock
        task.origin = None
        cdef bint has_reply = task.job.reply_pending
        if is_decided_here and (task.observers is not None or has_reply):
            unlock(pool.mutex)
            self.deliver(task)
            if self.generation != process_generation:
                return None  # a callback or the reply forked
            now = monotonic()
            lock(pool.mutex)
        complete_locked(pool, &task.job)
        if nested:
            pool.helping -= 1
        elif self.runner.ready:
            following = self.take_locked(now)
        notify_locked(pool)
        unlock(pool.mutex)

        self.finish_with(task, has_reply, now)
        return None if following == NULL else <TaskCore>adopt(following)

    cdef inline int finish_with(self, TaskCore task, bint has_reply, double now) except -1:
        self.job = NULL
        show_to_collector_later(task)
        if not has_reply:
            task.leave_scope()
        if now - self.offered_gil_at > GIL_OFFER_INTERVAL:
            self.offered_gil_at = now
            let_other_threads_run()
        return 0

    cdef inline bint end_privately(
        self, TaskCore task, int64_t state, outcome, double now
    ) noexcept:
        """Return False if the task has been shared, and so must end under the pool's lock."""
        if load_byte(&task.job.place) != PRIVATE:
            return False
        take_latch(&self.deque.latch)
        cdef bint is_private = task.job.place == PRIVATE
        if is_private:
            task.outcome = outcome
            _origin = task.origin  # freed after the latch
            task.origin = None
            end_private_latched(&self.deque, &task.job, state, now)
        release_latch(&self.deque.latch)
        return is_private

    cdef bint pause_task(self, TaskCore task, bint nested) except -1:
        """Give the task up until its next attempt. Return False if it is cancelled instead."""
        cdef Pool* pool = self.pool
        if task.extras.pause is None:
            task.extras.pause = Pause(task)
        lock(pool.mutex)
        cdef bint pauses = not (pool.halted or task.own_token.record.flag.is_set)
        if pauses:
            if self.deque.is_forking and not nested:
                stop_forking_locked(pool, &self.deque)
            if task.own_token is self.token:  # the task keeps it
                self.token, self.next_token = self.next_token, None
            task.extras.failed_attempts += 1
            pause_locked(pool, &task.job)
            pool.helping -= nested
            Py_INCREF(task)  # the queue's reference (invariant 3)
            notify_locked(pool)
        unlock(pool.mutex)
        if pauses:
            self.job = NULL
            pause_for(task, self.pause)
        else:
            task.cancel_now(BY_SHUTDOWN, SHUTDOWN_MESSAGE, True)  # it keeps an earlier reason
            task.drop_inputs()
        return pauses

    cdef inline int64_t run_body(self, TaskCore task) except -2:
        """Set `outcome`, and return the state that it amounts to. QUEUED means another attempt."""
        cdef int64_t state = SUCCEEDED
        cdef Alarm timeout = None
        cdef Attempt attempt = None
        try:
            if self.scheduler.failure is not None:
                raise self.scheduler.copy_of_failure()
            if task.parent is not None and task.job.loop == NULL and task.parent.observe():
                raise task.parent.error()  # its canceller has yet to reach this task
            if task.extras is not None and task.extras.retry is not None:
                attempt = Attempt(task)
            if task.extras is not None and task.extras.time_limit != INFINITY:
                timeout = timeout_of(task) if attempt is None else attempt
                clock.arm(timeout, task.job.started_at + task.extras.time_limit)
            outcome = self.runner.run(task, task.own_token if attempt is None else attempt.token)
        except BaseException as error:
            pause = None if attempt is None else attempt.pause_after(error)
            if pause is None:
                state = self.state_after(task, error)
            else:
                state, self.pause = QUEUED, pause
            outcome = error if state == FAILED else None
        while self.block_depth > 0:  # after may_run_long()
            self.unblock()
        if timeout is not None:
            clock.disarm(timeout)
        if load(&self.scheduler.is_tracing) and self.generation == process_generation:
            record_run(self, task, state)
        if state != QUEUED:
            task.drop_inputs()
        self.outcome = outcome
        return state

    cdef int64_t state_after(self, TaskCore task, error) except -2:
        if not isinstance(error, OperationCancelled) or (
            task.job.is_standard and stop_request_of(task) != KILL
        ):
            if task.job.logs_failure == AT_ONCE:
                log_error(logger, "the callback %r raised", task.function, error)
            expect_reader(task, error)
            return FAILED
        # The token holds the reason. It keeps its own, if it has one already.
        reason = getattr(error, "reason", None)
        task.cancel_now(
            REASONS.index(reason) if reason in REASONS else BY_USER,
            str(getattr(error, "message", "")),
            True,
        )
        return CANCELLED

    cdef inline void reclaim_token_locked(self, TaskCore task) noexcept:
        if task.own_token is not self.token:
            return
        if Py_REFCNT(<PyObject*>self.token) == 2 and self.token.is_untouched():
            task.own_token = None  # nobody has seen it, so the task can make another on demand
        else:
            self.token = self.next_token
            self.next_token = None

    cdef int deliver(self, TaskCore task) noexcept:
        """Notify a done task's observers, and run or post its reply.

        It never raises, since its caller must go on to complete the task.
        """
        cdef bint has_reply = task.reply is not None
        cdef PendingCallbacks pending
        fence()  # pairs with the fence in add_follower()
        if task.observers is None or not task.observers.followers:
            self.notify_observers(task)
        else:
            with PendingCallbacks() as pending:
                pass_on_outcome(task, pending)
                pending.publish()
                self.notify_observers(task)
        if has_reply and task.job.dispatch == ON_WORKER:
            run_reply(task)
        elif has_reply and task.job.dispatch == ON_MAIN_SYNCHRONIZED:
            wait_until(
                condition_of(self.pool.mutex, &task.job.waiters, job_has_replied, &task.job),
                INFINITY,
            )
        return 0

    cdef int notify_observers(self, TaskCore task) except -1:
        cdef bint is_observed = task.observers is not None
        if is_observed:
            call_logged(announce, task, logger, "a waiter of %r raised")
        if task.reply is not None and task.job.dispatch != ON_WORKER:
            post_reply(task)
        if is_observed:
            run_done_callbacks(task)
        return 0

    # Waiting for other work while holding a task

    cdef bint may_block(self) noexcept:
        return self.job != NULL and self.scheduler.covers_waits

    cdef bint block(self) except -1:
        self.block_depth += 1
        if self.block_depth == 1:
            lock(self.pool.mutex)
            block_locked(self.pool)
            self.is_covered = self.pool.blocked <= self.pool.max_spares
            unlock(self.pool.mutex)
            self.is_covered = self.is_covered and self.scheduler.spawn_workers()
        return self.is_covered

    cdef void unblock(self) noexcept:
        self.block_depth -= 1
        if self.block_depth == 0 and self.generation == process_generation:
            lock(self.pool.mutex)
            unblock_locked(self.pool)
            unlock(self.pool.mutex)

    cdef int help_towards(self, awaited) except -1:
        for task in (<Scope>awaited).members() if type(awaited) is Scope else lineage(awaited):
            self.help(task)
        return 0

    cdef bint help(self, task) except -1:
        cdef TaskCore awaited = <TaskCore>task
        cdef Pool* pool = self.pool
        if self.job == NULL or awaited.owner is not self.scheduler:
            return False
        check_stack()
        cdef CancellationTokenEx token = new_token()  # the waiting task is using self.token
        cdef double now = monotonic()
        if self.block_depth == 0 and self.start_privately(awaited, token, now):
            self.execute_nested(<TaskCore>adopt(awaited.job.task))
            return True
        if awaited.job.loop != NULL and self.block_depth == 0:
            return False  # waiting gives its slot to a spare, and so the loop has all the workers
        lock(pool.mutex)
        claim_locked(pool, &awaited.job)
        cdef Job* job = NULL if pool.halted else helpable_locked(pool, &awaited.job)
        if job != NULL:
            start_locked(pool, job, &self.deque, now)
            pool.helping += 1
            pool.blocked -= self.block_depth > 0
            if (<TaskCore>job.task).own_token is None:
                (<TaskCore>job.task).own_token = token
            notify_locked(pool)
        unlock(pool.mutex)
        if job != NULL:
            self.execute_nested(<TaskCore>adopt(job.task))
        return job != NULL

    cdef inline bint start_privately(
        self, TaskCore task, CancellationTokenEx token, double now
    ) noexcept:
        if not self.deque.is_forking:
            return False
        take_latch(&self.deque.latch)
        cdef bint started = start_private_latched(&self.deque, &task.job, now)
        if started:
            task.own_token = token
        release_latch(&self.deque.latch)
        return started

    cdef int execute_nested(self, TaskCore task) except -1:
        cdef ThreadState thread = self.thread
        cdef Job* job = self.job
        cdef int block_depth = self.block_depth
        token, deferred = thread.token, thread.deferred
        thread.token = thread.deferred = None
        thread.helping_tasks.append(<TaskCore>job.task)
        self.block_depth = 0
        try:
            self.execute(task, True)
        finally:
            self.job = job
            thread.helping_tasks.pop()
            thread.token, thread.deferred = token, deferred
            if block_depth > 0:
                self.block()
                self.block_depth = block_depth
        return 0
