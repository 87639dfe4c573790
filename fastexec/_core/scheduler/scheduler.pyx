# The scheduler: admission, threads, stats and shutdown, around one Pool.

cdef str SHUTDOWN_MESSAGE = "the executor was shut down"

cdef int64_t ALL_TASKS = 1 << 60

cdef int64_t schedulers_made = 0  # atomic
cdef int64_t tasks_made = 0  # atomic


cdef bint pool_is_idle(void* pool) noexcept nogil:
    return is_idle_locked(<Pool*>pool)


cdef bint pool_is_quiet(void* pool) noexcept nogil:
    return is_quiet_locked(<Pool*>pool)


cdef bint pool_has_no_threads(void* pool) noexcept nogil:
    return (<Pool*>pool).threads + (<Pool*>pool).leaving == 0


cdef bint pool_has_room_or_is_closed(void* pool) noexcept nogil:
    return (<Pool*>pool).closed or has_room_locked(<Pool*>pool)


@cython.final
cdef class Scheduler(TaskQueue):
    """One queue and its workers. Workers keep it alive; its executor only closes it."""

    # Fixed
    cdef readonly str name
    cdef double idle_timeout
    cdef object make_runner
    cdef object pickle_call  # for worker processes: see payloads.pyx
    cdef object on_urgent_task  # told the priority of one that may outrank a running process task
    cdef bint covers_waits
    cdef bint is_helper  # it serves other schedulers' accepted work, and so stays open at exit
    cdef object executor_after  # gives the executor of a process task's continuations
    cdef readonly object thread_set
    cdef readonly set dependents  # weak references to its groups and triggers
    # Set once, under the pool's lock
    cdef readonly object failure
    cdef PayloadCounts payloads
    cdef int64_t lowest_priority  # atomic; of the process tasks that it has ever been given
    cdef set fed_at_exit  # the schedulers that its tasks have submitted to since exit began
    cdef object shared_snapshot  # see contexts.pyx; dropped whenever a worker runs out of work
    cdef object trace  # guarded by the pool's lock
    cdef int64_t is_tracing  # atomic
    cdef object __weakref__

    def __cinit__(
        self,
        worker_count,
        queue_capacity=None,
        *,
        min_workers=0,
        idle_timeout=60.0,
        max_spare_workers=256,
        name=None,
        make_runner=Runner,
        bint covers_waits=True,
        bint is_helper=False,
        executor_after=None,
        pickle_call=None,
        on_urgent_task=None,
    ):
        self.pool.mutex = next_mutex()
        self.pool.worker_count = checked_count(worker_count, "worker_count", 1)
        self.pool.capacity = UNBOUNDED
        if queue_capacity is not None:
            self.pool.capacity = checked_count(queue_capacity, "queue_capacity", 0)
        self.pool.min_workers = checked_count(min_workers, "min_workers", 0)
        if self.pool.min_workers > self.pool.worker_count:
            raise ValueError(f"min_workers is {min_workers}, but worker_count is {worker_count}")
        self.pool.max_spares = checked_count(max_spare_workers, "max_spare_workers", 0)
        self.idle_timeout = checked_seconds(idle_timeout, "idle_timeout")
        if name is not None and not isinstance(name, str):
            raise TypeError(f"name must be a str, not {type(name).__name__}")
        self.name = f"fastexec-{increment(&schedulers_made)}" if name is None else str(name)
        self.make_runner = make_runner
        self.covers_waits = covers_waits
        self.is_helper = is_helper
        self.in_processes = pickle_call is not None
        self.pickle_call = pickle_call
        self.on_urgent_task = on_urgent_task
        self.lowest_priority = LANE_COUNT
        self.executor_after = executor_after
        self.dependents = set()
        self.fed_at_exit = set()
        self.thread_set = ThreadSet(self.name)
        register_scheduler(self)
        if DEBUG:
            start_checking(&self.pool)

    def __dealloc__(self):
        if DEBUG:
            stop_checking(&self.pool)

    # Admission

    cdef inline TaskCore new_task(self, function, tuple args):
        global tasks_made
        if not FREE_THREADED:  # the GIL guards it, and an atomic addition is far slower
            tasks_made += 1
        return self.numbered_task(
            function, args, increment(&tasks_made) if FREE_THREADED else tasks_made
        )

    cdef inline TaskCore numbered_task(self, function, tuple args, int64_t id):
        cdef TaskCore task = allocate_task()
        hide_from_collector(task)
        task.job.state = NEW
        task.job.priority = 1
        task.job.task = <PyObject*>task
        task.owner = self
        task.id = id
        task.job.generation = process_generation
        task.function = function
        task.arguments = pack_arguments(args)
        return task

    cdef inline bint submit(self, TaskCore task, double queue_timeout, bint raises) except -1:
        """Queue a task. If it is refused, raise if `raises`, or else return False."""
        cdef Admission admission = CLOSED
        if not is_exiting() or (not task.job.is_standard and admits_at_exit(self, task)):
            admission = self.admit(task, True, None)
        if admission != ACCEPTED:
            admission = self.retry_admission(task, admission, monotonic() + queue_timeout)
        if admission == ACCEPTED:
            if self.in_processes:
                note_priority(self, task.job.priority)
            return True
        if not raises:
            return False
        if admission == CLOSED:
            raise self.refusal()
        raise QueueFull(f"{self.name} already has {self.pool.capacity} task(s) waiting")

    cpdef refusal(self):
        if is_exiting():
            return ExecutorShutdown(f"{self.name} takes no new work, since the program is exiting")
        return ExecutorShutdown(f"{self.name} has been shut down")

    cdef inline Admission admit(self, TaskCore task, bint may_spawn, Worker spawned) noexcept:
        task.job.queued_at = monotonic()
        lock(self.pool.mutex)
        if spawned is not None and not self.pool.closed:
            spawned.registered = register_thread_locked(&self.pool, &spawned.deque)
        cdef Admission admission = admit_locked(&self.pool, &task.job, may_spawn)
        if admission == ACCEPTED:
            Py_INCREF(task)  # the queue's reference (invariant 3)
        unlock(self.pool.mutex)
        return admission

    cdef Admission retry_admission(
        self, TaskCore task, Admission admission, double deadline
    ) except *:
        """Start the thread, or wait for the room, that the task lacks."""
        cdef Pool* pool = &self.pool
        cdef Condition room = condition_of(
            pool.mutex, &pool.room_waiters, pool_has_room_or_is_closed, pool
        )
        cdef Worker blocked = None
        try:
            while admission != ACCEPTED and admission != CLOSED:
                if admission == NEEDS_THREAD:
                    admission = self.admit_with_new_thread(task)
                    continue
                if monotonic() >= deadline:
                    break
                # Count as blocked until admitted, since giving up this slot may be what makes room.
                if blocked is None and (blocked := worker_to_cover()) is not None:
                    blocked.block()
                wait_until(room, deadline)
                admission = self.admit(task, True, None)
        finally:
            if blocked is not None:
                blocked.unblock()
            if task.job.state == NEW:
                lock(pool.mutex)
                pool.rejected += 1
                unlock(pool.mutex)
        return admission

    cdef bint add_dormant(self, TaskCore task, bint even_if_draining) except -1:
        """Accept a task that waits outside the queue until release() is called."""
        if is_exiting() and not even_if_draining and not admits_at_exit(self, task):
            return False
        task.job.queued_at = monotonic()
        lock(self.pool.mutex)
        cdef bint accepted = not self.pool.closed or (even_if_draining and not self.pool.halted)
        if accepted:
            add_dormant_locked(&self.pool, &task.job)
            Py_INCREF(task)
        unlock(self.pool.mutex)
        return accepted

    cdef int release(self, TaskCore task, tuple leading_args, PendingCallbacks pending) except -1:
        lock(self.pool.mutex)
        arguments = task.arguments if task.job.state == QUEUED else None
        unlock(self.pool.mutex)
        arguments = leading_args + unpack_arguments(arguments)
        lock(self.pool.mutex)
        if task.job.state == QUEUED:
            arguments, task.arguments = task.arguments, arguments  # freed after the lock
            _origin = task.origin
            task.origin = None
            release_locked(&self.pool, &task.job)
        unlock(self.pool.mutex)
        return self.find_thread_for(task, pending)

    cdef int find_thread_for(self, TaskCore task, PendingCallbacks pending) except -1:
        """For a task that has entered a lane late. It fails if no thread can ever take it."""
        if not self.spawn_workers() and self.stats().thread_count == 0:
            error = RuntimeError("can't start new thread")
            self.end_without_worker(task, QUEUED, FAILED, error, pending)
        return 0

    cdef TaskCore add_continuation(
        self, TaskCore task, executor, worker, reply, priority, dispatch, args, token, timeout
    ):
        follower = native_task(
            scheduler_after(task, executor), worker, reply, priority, dispatch, args, timeout, None
        )
        follow(task, follower, token)
        return follower

    cdef int remove_from_scope(self, TaskCore task) except -1:
        return (<Scope>task.scope).remove(task)

    # Threads. A new one counts only once it runs and is registered (invariant 9).

    cdef Admission admit_with_new_thread(self, TaskCore task) except *:
        cdef Admission admission
        cdef Worker worker
        try:
            worker = self.launch()
        except (RuntimeError, OSError):  # no new thread, but the existing ones may be enough
            admission = self.admit(task, False, None)
            if admission == NEEDS_THREAD:
                raise
            return admission
        admission = self.admit(task, False, worker)
        worker.open_gate()
        return admission

    cpdef bint spawn_workers(self, int64_t arriving=0) except -1:
        """Start threads for its jobs and `arriving` more. False if the system refuses one."""
        cdef Worker worker
        cdef bint lacking
        cdef int64_t started = 0
        while True:
            lock(self.pool.mutex)
            if started >= min(arriving, self.pool.worker_count):  # they may retire as they come
                arriving = 0
            started += 1
            lacking = lacks_thread_locked(&self.pool, arriving)
            unlock(self.pool.mutex)
            if not lacking:
                return True
            try:
                worker = self.launch()
            except (RuntimeError, OSError):
                return False
            lock(self.pool.mutex)
            worker.registered = register_thread_locked(&self.pool, &worker.deque)
            unlock(self.pool.mutex)
            worker.open_gate()

    cdef Worker launch(self):
        """Start a worker's thread, which waits until open_gate() is called."""
        cdef Worker worker = Worker(self)
        try:
            (<set>self.thread_set.unjoined).add(self.thread_set.start(worker.serve))
        except BaseException:
            worker.open_gate()
            raise
        return worker

    cdef void fail_with(self, error) noexcept:
        lock(self.pool.mutex)
        if self.failure is None:
            self.failure = error
        self.pool.is_broken = True
        unlock(self.pool.mutex)

    cdef object copy_of_failure(self):
        """A copy of the error that broke it. Raising one object again would grow its traceback."""
        error = copy.copy(self.failure)
        error.__cause__ = self.failure.__cause__
        return error

    def resize(self, worker_count):
        cdef int64_t count = checked_count(worker_count, "worker_count", 1)
        lock(self.pool.mutex)
        resize_locked(&self.pool, count)
        cdef bint has_loop = self.pool.loops > 0  # which can use every worker
        unlock(self.pool.mutex)
        self.spawn_workers(count if has_loop else 0)

    # Inspection and waiting

    @property
    def closed(self):
        """Whether it would refuse a task from this thread."""
        lock(self.pool.mutex)
        cdef bint closed = self.pool.closed
        unlock(self.pool.mutex)
        return closed or (is_exiting() and not admits_at_exit(self, None))

    def stats(self):
        return stats_of(&self.pool)

    def wait_for_idle(self, timeout=None):
        cdef double deadline = checked_deadline(timeout)
        if self.is_busy_here():
            raise RuntimeError(
                "wait_for_idle() from the executor's own task or reply would never return"
            )
        self.get_ready_to_wait()
        return self.wait(pool_is_idle, deadline)

    def wait_for_quiet(self):
        """Like wait_for_idle(), but continuations that are still dormant do not count."""
        self.get_ready_to_wait()
        self.wait(pool_is_quiet, INFINITY)

    cdef int get_ready_to_wait(self) except -1:
        """Finish the work that a signal handler here may have interrupted (invariant 14)."""
        self.spawn_workers()
        return run_own_pending_callbacks()

    cdef bint wait(self, bint (*holds)(void*) noexcept nogil, double deadline) except -1:
        cdef Pool* pool = &self.pool
        return wait_for_work(
            condition_of(pool.mutex, &pool.idle_waiters, holds, pool), deadline, None
        )

    cpdef bint is_busy_here(self) except -1:
        cdef ThreadState thread = this_thread()
        if thread.worker is not None and (<Worker>thread.worker).scheduler is self:
            return True
        if self.thread_set.is_starting_here() or self.is_guarded_here():
            return True
        return any([(<TaskCore>task).owner is self for task in interrupted_tasks(thread)])

    cpdef bint is_guarded_here(self) except -1:
        return self in this_thread().guarded or holds_up_all_threads()

    # Shutdown

    cpdef void close(self, bint halt) noexcept:
        lock(self.pool.mutex)
        close_locked(&self.pool, halt)
        unlock(self.pool.mutex)

    def shutdown(self, bint cancel_queued, bint signal_running, bint wait, int keep=0):
        """Close, cancel all but the first `keep` tasks if so asked, and wait if so asked."""
        cdef PendingCallbacks pending
        cdef TaskCore task
        with PendingCallbacks() as pending, ReentrancyGuard(self):
            self.close(cancel_queued and keep == 0)
            for task in self.tasks(True, ALL_TASKS)[keep:] if cancel_queued else ():
                task.request_cancel(BY_SHUTDOWN, SHUTDOWN_MESSAGE, signal_running, pending)
        self.stop_dependents(cancel_queued)
        if wait and not self.is_busy_here():
            self.wait_for_quiet()  # accepted work may still be using its I/O objects
            self.close_dependents(cancel_queued)
            self.wait_for_idle()
            self.wait(pool_has_no_threads, INFINITY)
            self.thread_set.join()

    cpdef stop_dependents(self, bint cancel):
        for dependent in live(self.dependents):
            dependent._stop(cancel)

    cpdef close_dependents(self, bint cancel):
        for dependent in live(self.dependents):
            dependent.close(cancel)

    def unfinished_tasks(self, int64_t most=ALL_TASKS):
        return self.tasks(True, most)

    cdef list tasks(self, bint started, int64_t most):
        """Up to `most` tasks: the held if `started`, then queued (urgent first), then the rest."""
        cdef Pool* pool = &self.pool
        cdef Deque* deque = &pool.deques.orphans
        cdef FoundTasks found
        cdef Py_ssize_t index
        cdef int priority
        lock(pool.mutex)
        share_all_locked(pool)
        cdef int64_t apart = pool.paused.length + pool.delayed.length + pool.dormant.length
        found.count = 0
        found.room = min(pool.held.length + runnable_locked(pool) + apart, most)
        found.tasks = <PyObject**>PyMem_RawCalloc(found.room + 1, sizeof(PyObject*))
        if found.tasks != NULL:
            if started:
                collect_tasks_locked(&pool.held, &found)
            for priority in reversed(range(LANE_COUNT)):
                collect_tasks_locked(&pool.lanes.by_priority[priority], &found)
            while deque != NULL:
                collect_tasks_locked(&deque.jobs, &found)
                deque = deque.next
            collect_tasks_locked(&pool.paused, &found)
            collect_tasks_locked(&pool.delayed, &found)
            collect_tasks_locked(&pool.dormant, &found)
        unlock(pool.mutex)
        if found.tasks == NULL:
            raise MemoryError()
        try:
            return [adopt(found.tasks[index]) for index in range(found.count)]
        finally:
            PyMem_RawFree(found.tasks)


cdef struct FoundTasks:
    PyObject** tasks
    Py_ssize_t count
    Py_ssize_t room


cdef void collect_tasks_locked(JobList* jobs, FoundTasks* found) noexcept:
    cdef Job* job = jobs.first
    while job != NULL and found.count < found.room:
        Py_XINCREF(job.task)
        found.tasks[found.count] = job.task
        found.count += 1
        job = job.next
