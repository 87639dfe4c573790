# A scope is the tasks of one group or trigger: what they have in common, and which are unfinished.

cdef struct ScopeCounts:
    int64_t unfinished
    int64_t closing  # how many of those are themselves waiting for a scope to close
    Parker* waiters
    bint closed


cdef bint scope_is_empty(void* counts) noexcept nogil:
    return (<ScopeCounts*>counts).unfinished == 0


cdef bint scope_has_only_closers(void* counts) noexcept nogil:
    return (<ScopeCounts*>counts).unfinished <= (<ScopeCounts*>counts).closing


@cython.final
cdef class Scope:
    # Fixed
    cdef readonly Scheduler scheduler
    cdef Scope outer
    cdef readonly object priority
    cdef readonly CancellationToken token
    cdef readonly object timeout
    cdef object context
    cdef int generation
    cdef dict tasks  # an ordered set, changed by single operations
    cdef ScopeCounts counts  # guarded by the pool's lock

    def __cinit__(self, Scheduler scheduler, Scope outer, priority, token, timeout):
        """Settings that are None are taken from the outer scope."""
        self.scheduler = scheduler
        self.outer = outer
        self.priority = NORMAL_PRIORITY
        if outer is not None:
            self.priority, self.token, self.timeout = outer.priority, outer.token, outer.timeout
        if priority is not None:
            self.priority = PRIORITIES[member_index(PRIORITIES, priority, "priority")]
        if token is not None:
            self.token = both_tokens(self.token, checked_token(token, "token"))
        if timeout is not None:
            self.timeout = checked_seconds(timeout, "timeout")
        self.context = PyContext_CopyCurrent()
        self.generation = process_generation
        self.tasks = {}

    # Starting tasks

    def submit(
        self, worker, reply, priority, dispatch, args, token, timeout, queue_timeout, raises,
        kwargs=None, name=None, retry=None,
    ):
        """Like an executor's, with this scope's settings for those that are None."""
        cdef double max_wait = checked_seconds(queue_timeout, "queue_timeout")
        cdef TaskCore task = native_task(
            self.scheduler, worker, reply, self.priority if priority is None else priority,
            dispatch, args, self.timeout if timeout is None else timeout, kwargs,
        )
        set_options(task, name, retry)
        parent = self.token_with(token)
        cdef list in_progress = this_thread().in_progress
        in_progress.append(task)
        try:
            accepted = self.add(task, False) and offer_linked(task, parent, max_wait, raises)
        finally:
            in_progress.pop()
        return task if accepted else None

    def fire(self, callback, tuple args, bint even_if_draining=False, bint by_hand=False):
        """Run a trigger's callback as a task. Return None if this or the executor is closed.

        `by_hand` means that the program made this call, so pickling may run its code here.
        """
        cdef TaskCore task = self.scheduler.new_task(callback, args)
        cdef PendingCallbacks pending
        task.job.priority = self.priority
        task.call_state = self.context
        task.job.logs_failure = AT_ONCE
        if self.scheduler.in_processes:
            attach_payload(task, None, by_hand)
        if self.timeout is not None:
            extras_of(task).time_limit = self.timeout
        if not self.add(task, even_if_draining):
            return None
        task.link(self.token)
        if not self.scheduler.add_dormant(task, even_if_draining):
            task.undo_links()
            return None
        task.check_parent(self.token)
        with PendingCallbacks() as pending:
            self.scheduler.release(task, (), pending)
        return task

    cpdef CancellationToken token_with(self, token):
        """A token that either this scope's or the given one cancels."""
        return both_tokens(self.token, None if token is None else checked_token(token, "token"))

    # Membership

    cdef bint add(self, TaskCore task, bint even_if_closed) except -1:
        cdef Mutex* mutex = self.scheduler.pool.mutex
        cdef Scope scope = self
        lock(mutex)
        cdef bint admitted = even_if_closed or not self.is_closed_locked()
        if admitted:
            self.count_locked(1, 0)
        unlock(mutex)
        if admitted:
            task.scope = self
            while scope is not None:
                scope.tasks[task] = True
                scope = scope.outer
        return admitted

    cdef int remove(self, TaskCore task) except -1:
        cdef Scope scope = self
        while scope is not None:
            scope.tasks.pop(task, None)
            scope = scope.outer
        cdef bint was_closing = False
        lock(self.scheduler.pool.mutex)
        if task.observers is not None:
            task.observers.left_scope = True
            was_closing = task.observers.closers > 0
        self.count_locked(-1, -was_closing)
        unlock(self.scheduler.pool.mutex)
        return 0

    cdef void count_closer(self, TaskCore task, int change) noexcept:
        """A task counts as closing once, however many of its forks wait, and only until it ends."""
        cdef Observers observers = task.observers
        lock(self.scheduler.pool.mutex)
        cdef bint was_closing = observers.closers > 0
        observers.closers += change
        if not observers.left_scope:
            self.count_locked(0, (observers.closers > 0) - was_closing)
        unlock(self.scheduler.pool.mutex)

    cdef void count_locked(self, int unfinished, int closing) noexcept:
        self.counts.unfinished += unfinished
        self.counts.closing += closing
        if scope_has_only_closers(&self.counts):
            wake_all_locked(&self.counts.waiters)
        if self.outer is not None:
            self.outer.count_locked(unfinished, closing)

    cdef bint is_closed_locked(self) noexcept:
        if self.counts.closed or self.generation != process_generation:
            return True
        return self.outer is not None and self.outer.is_closed_locked()

    cdef list members(self):
        return list(self.tasks)

    @property
    def is_closed(self):
        """Whether it or an outer scope is closed. In a forked child, an inherited one is."""
        lock(self.scheduler.pool.mutex)
        cdef bint closed = self.is_closed_locked()
        unlock(self.scheduler.pool.mutex)
        return closed

    @property
    def is_empty(self):
        return not self.tasks

    def is_busy_here(self):
        """Whether this thread is inside one of its tasks or their replies."""
        return any([task in self.tasks for task in tasks_here()])

    # Ending

    def close(self):
        """Start no more tasks."""
        lock(self.scheduler.pool.mutex)
        self.counts.closed = True
        unlock(self.scheduler.pool.mutex)

    def cancel(self):
        cdef PendingCallbacks pending
        cdef TaskCore task
        with PendingCallbacks() as pending:
            for task in self.members():
                task.request_cancel(BY_USER, "", True, pending)

    def wait(self, timeout):
        cdef double deadline = checked_deadline(timeout)
        if self.is_busy_here():
            raise RuntimeError("this wait would never end: it is made by a task that it waits for")
        return self.wait_until(scope_is_empty, deadline)

    def wait_for_quiet(self):
        """Wait for its queued and running tasks, but not for dormant continuations."""
        cdef TaskCore task
        while not scoped_tasks_here() and self.generation == process_generation:
            active = [task for task in self.members() if self.scheduler.is_active(task)]
            if not active:
                break
            self.scheduler.get_ready_to_wait()
            for task in active:
                task.wait(INFINITY)

    def wait_to_close(self):
        """Wait for its tasks. A caller that is itself a scope's task skips those also closing one.

        Otherwise two tasks that close each other's scopes would wait for each other for ever.
        """
        cdef list here = scoped_tasks_here()
        cdef TaskCore task
        for task in here:
            task.get_observers()  # first, so that a later remove() sets `left_scope`
        unfinished = [task for task in here if task in (<Scope>task.scope).tasks]
        for task in unfinished:
            (<Scope>task.scope).count_closer(task, 1)
        try:
            self.wait_until(scope_has_only_closers if here else scope_is_empty, INFINITY)
        finally:
            for task in unfinished:
                (<Scope>task.scope).count_closer(task, -1)

    cdef bint wait_until(self, bint (*holds)(void*) noexcept nogil, double deadline) except -1:
        cdef Condition condition = condition_of(
            self.scheduler.pool.mutex, &self.counts.waiters, holds, &self.counts
        )
        if self.generation != process_generation:
            return True
        self.scheduler.get_ready_to_wait()
        return wait_for_work(condition, deadline, self)


cdef list tasks_here():
    """The tasks that cannot finish before this thread goes on, or that may well wait for it."""
    cdef ThreadState thread = this_thread()
    cdef dict tasks = dict.fromkeys(interrupted_tasks(thread) + thread.helping_tasks)
    cdef TaskCore task = None
    cdef Mutex* mutex
    cdef Worker worker = <Worker>thread.worker
    if worker is not None and worker.job != NULL:
        task = <TaskCore>worker.job.task
    while task is not None:
        tasks[task] = None
        mutex = pool_of(task).mutex
        lock(mutex)
        forker = task.origin
        unlock(mutex)
        task = forker
    return list(tasks)


cdef list scoped_tasks_here():
    return [task for task in tasks_here() if (<TaskCore>task).scope is not None]


cdef CancellationToken both_tokens(CancellationToken first, CancellationToken second):
    if first is None or second is None:
        return second if first is None else first
    return CancellationTokenSourceEx(first, second).token
