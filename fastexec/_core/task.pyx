# A task: its outcome, its cancellation, and its face as a Future.

# Waking a reader for each of a stream of tiny process tasks costs as much as running them.
# So it first lets a few finish. On threads, the GIL has the same effect.
cdef int64_t STREAM_LENGTH = 16
cdef double STREAM_NAP = 200e-6

cdef str INHERITED_MESSAGE = "this task belongs to the process that this one was forked from"

cdef int64_t tasks_made = 0  # atomic
cdef uint8_t process_generation = 0  # how many forks lie between the first process and this one


cdef bint job_is_done(void* job) noexcept nogil:
    return is_done(<Job*>job)


cdef inline object pack_arguments(tuple args):
    return args[0] if len(args) == 1 and type(args[0]) is not tuple else args


cdef inline tuple unpack_arguments(arguments):
    return <tuple>arguments if type(arguments) is tuple else (arguments,)


cdef class TaskCore(Listener):
    cdef Job job
    # Fixed before it is accepted
    cdef Scheduler scheduler
    cdef int64_t id
    cdef Scope scope  # the group or trigger that it belongs to, if any
    cdef double time_limit
    # Owned by whoever takes it off the queue, who drops them as soon as it can
    cdef object function
    cdef object arguments  # a tuple or, to save one, a lone argument that is not a tuple
    cdef object setting  # a snapshot of its context; a standard task's keywords; or its Payload
    cdef CancellationToken parent
    cdef object reply
    cdef object outcome  # the result or exception, written before the state says so
    # Guarded by the pool's lock
    cdef CancellationTokenEx own_token
    cdef Observers observers
    cdef TaskCore origin  # its forker, until it ends; or what it continues, while it is dormant

    def __init__(self):
        raise TypeError("a task comes from an executor's submit()")

    def __dealloc__(self):
        forget_hidden_job(&self.job)

    def __reduce__(self):
        raise TypeError("a task cannot leave its process")

    def __repr__(self):
        return f"<Task {self.id} {STATES[load(&self.job.state)].name}>"

    # The future

    def result(self, timeout=None):
        """Wait for the body's return value. Raise what it raised, or OperationCancelled."""
        return self.get_result(timeout)

    def exception(self, timeout=None):
        """Wait for what the body raised, or None. Raise OperationCancelled if it was cancelled."""
        return self.wait_for_error(timeout)

    def wait_for(self, timeout=None):
        """Block until the task is done (True) or the timeout passes (False)."""
        return self.wait(checked_deadline(timeout))

    def done(self):
        """Whether the outcome is decided. The reply may still be to come."""
        return is_done(&self.job)

    def running(self):
        """Whether the body has started and not yet ended."""
        return load(&self.job.state) == RUNNING

    def cancelled(self):
        """Whether the task ended as CANCELLED."""
        return load(&self.job.state) == CANCELLED

    def add_done_callback(self, fn):
        """Call `fn(task)` when the task is done: at once, if it is."""
        cdef Observers observers
        if not is_done(&self.job):
            observers = self.observe()
            with observers.condition:
                if not observers.announced:
                    observers.callbacks.append(fn)
                    return
        run_done_callback(self, fn)

    @property
    def _condition(self):
        cdef Observers observers = self.observe()
        if is_done(&self.job):
            announce(self)  # whoever has seen it done must not then be told that it is not
        return observers.condition

    @property
    def _waiters(self):
        return self.observe().waiters

    @property
    def _state(self):
        cdef Observers observers = self.observe()
        cdef int64_t state = load(&self.job.state)
        return FUTURE_STATES[state if observers.announced else min(state, RUNNING)]

    @property
    def _result(self):
        return self.outcome if load(&self.job.state) == SUCCEEDED else None

    @property
    def _exception(self):
        return self.outcome if load(&self.job.state) == FAILED else None

    @property
    def _done_callbacks(self):
        callbacks = self.observe().callbacks
        return [] if callbacks is None else callbacks

    # What a task adds

    @property
    def state(self):
        """The TaskState."""
        return STATES[load(&self.job.state)]

    @property
    def token(self):
        """The token that the body receives."""
        return self.get_token()

    def cancel(self):
        """Cancel a queued task (True), or signal the token of a running one (False)."""
        return self.cancel_now(BY_USER, "", not self.job.is_standard)

    def cancel_with_reason(self, reason, message=""):
        """Like cancel(), recording why."""
        cdef int index = member_index(REASONS, reason, "reason")
        return self.cancel_now(index, checked_message(message), not self.job.is_standard)

    def join(self, timeout=None):
        """Like result(), but a worker runs this task or its descendants instead of sleeping."""
        cdef Worker worker
        if timeout is None and not is_done(&self.job):
            worker = current_worker()
            while worker is not None and not is_done(&self.job) and worker.help(self):
                pass
        return self.get_result(timeout)

    def then(
        self, worker, reply=None, priority=None, dispatch=Dispatch.WORKER, *,
        args=(), token=None, timeout=None, executor=None,
    ):
        """Run `worker(token, result, *args)` after this task succeeds, and return that task.

        It holds no thread meanwhile. If this task fails or is cancelled, so is that one.
        It has this task's priority and executor by default; after a process task, it runs on
        the default executor. The other options are submit()'s.
        """
        if priority is None:
            priority = PRIORITIES[self.job.priority]
        follower = native_task(
            scheduler_after(self, executor), worker, reply, priority, dispatch, args, timeout
        )
        follow(self, follower, token)
        return follower

    def kill(self):
        """Cancel a task of a process executor, killing its worker process if it has started."""
        if not self.scheduler.in_processes:
            raise RuntimeError("only a task that runs in a worker process can be killed")
        lock(self.scheduler.pool.mutex)
        self.job.stop_request = KILL
        unlock(self.scheduler.pool.mutex)
        self.cancel_now(BY_USER, "the task was killed", True)

    def snapshot(self):
        """The task at one instant, as a TaskSnapshot."""
        cdef Mutex* mutex = self.scheduler.pool.mutex
        cdef Job job
        lock(mutex)
        job = self.job
        token = self.own_token
        cdef bint signalled = token is not None and token.record.flag.is_set
        reply_error = None if self.observers is None else self.observers.reply_error
        unlock(mutex)
        return TaskSnapshot(
            self.id,
            STATES[job.state],
            PRIORITIES[job.priority],
            job.queued_at,
            job.started_at or None,
            job.finished_at or None,
            token.reason if signalled else None,
            token.message() if signalled else None,
            describe(self.outcome) if job.state == FAILED else None,
            reply_error,
        )

    # Waiting

    cdef inline object get_result(self, timeout):
        if load(&self.job.state) != SUCCEEDED or timeout is not None:
            error = self.wait_for_error(timeout)
            if error is not None:
                raise error
        return self.outcome

    cdef object wait_for_error(self, timeout):
        if not self.wait(deadline_after(timeout)):
            raise TimeoutError()
        if self.job.state == CANCELLED:
            raise self.own_token.error()
        return self.outcome if self.job.state == FAILED else None

    cdef bint wait(self, double deadline) except -1:
        cdef Pool* pool = &self.scheduler.pool
        if is_done(&self.job):
            return True
        if self.is_inherited():
            raise RuntimeError(INHERITED_MESSAGE)
        if deadline == INFINITY and self.is_running_here():
            raise RuntimeError("a task cannot wait for itself")
        cdef Condition done = condition_of(pool.mutex, &self.job.waiters, job_is_done, &self.job)
        lock(pool.mutex)
        cdef int64_t jobs = pool.lanes.length + pool.held.length
        cdef bint brisk = pool.latest_duration < STREAM_NAP
        cdef bint streaming = brisk and pool.lanes.length >= STREAM_LENGTH
        unlock(pool.mutex)
        if jobs <= 1:  # otherwise the workers have better uses for this core
            done.spin_credit = &pool.waiter_spin_credit
        elif streaming and self.scheduler.in_processes:
            nap(min(deadline, monotonic() + STREAM_NAP))
        elif streaming:
            done.progress = &pool.ended[SUCCEEDED]
        return wait_for_work(done, deadline, self)

    cdef inline bint is_inherited(self) noexcept:
        return self.job.generation != process_generation

    cdef bint is_active(self) noexcept:
        lock(self.scheduler.pool.mutex)
        cdef bint active = self.job.state == RUNNING or (
            self.job.state == QUEUED and self.job.place != DORMANT
        )
        unlock(self.scheduler.pool.mutex)
        return active

    cdef bint is_running_here(self) except -1:
        cdef Worker worker = current_worker()
        return worker is not None and (worker.job == &self.job or self in this_thread().helpers)

    # Cancelling

    cdef bint cancel_now(self, int reason, str message, bint even_if_running) except -1:
        cdef Debts debts
        cdef bint withdrawn = False
        if not is_done(&self.job):
            with Debts() as debts:
                withdrawn = self.request_cancel(reason, message, even_if_running, debts)
        return withdrawn or load(&self.job.state) == CANCELLED

    cdef bint request_cancel(
        self, int reason, str message, bint even_if_running, Debts debts
    ) except -1:
        """Publish a cancellation. Return True if that took the task off the queue."""
        if self.is_inherited():
            return False
        cdef Pool* pool = &self.scheduler.pool
        cdef CancellationTokenEx token = self.get_token()
        cdef double now = monotonic()
        cdef TaskCore origin = None
        cdef bint won = False
        lock(pool.mutex)
        cdef bint queued = self.job.state == QUEUED
        if queued or (even_if_running and self.job.state == RUNNING):
            won = token.publish(reason, message, now)
        if queued:
            withdraw_locked(pool, &self.job, CANCELLED, now)
            origin = self.origin  # freed after the lock
            self.origin = None
        unlock(pool.mutex)
        if won:
            debts.tokens.append(token)
        if queued:
            debts.withdrawn.append(adopt(self.job.task))
        if origin is not None and origin.observers is not None:
            origin.observers.followers.pop(self, None)
        return queued

    cdef int on_cancel(self, CancellationToken parent, Debts debts) except -1:
        return self.request_cancel(parent.record.reason, parent.message(), True, debts)

    cdef int owe_withdrawal(self, Debts debts) except -1:
        """Note what a worker would have done, had the task not ended without one."""
        show_to_collector(self)
        if self.job.runner == NULL:  # or its worker is still using them
            debts.callbacks.add(release_inputs, self)
        if self.observers is not None:
            pass_on_outcome(self, debts)
            debts.callbacks.add(run_done_callbacks, self)
        if self.reply is None:
            self.leave_scope()
        elif self.job.dispatch == ON_WORKER:
            debts.replies.add(run_reply, self)
        else:
            debts.attempt(post_reply, self)  # starting the clock can be interrupted
        return 0

    cdef inline int leave_scope(self) except -1:
        """Called once, when it is done and has replied."""
        if self.scope is not None:
            self.scope.discharge(self)
        return 0

    cdef inline int link(self, CancellationToken parent) except -1:
        """Call it before the task is accepted, so that whoever ends it finds the link to remove.

        The task ignores a cancellation until it is accepted, so call heed(parent) afterwards.
        """
        self.parent = parent
        return parent is not None and parent.listen(self)

    cdef inline int heed(self, CancellationToken parent) except -1:
        if parent is not None and parent.observe():
            self.cancel_now(parent.record.reason, parent.message(), True)
        return 0

    cdef int disown(self) except -1:
        """Undo its links, after it was refused."""
        self.drop_inputs()
        return self.leave_scope()

    cdef inline int drop_inputs(self) except -1:
        if self.parent is not None:
            self.parent.forget(self)
            self.parent = None
        self.function = self.arguments = self.setting = None
        return 0

    # Parts made on demand

    cdef CancellationTokenEx get_token(self):
        cdef Mutex* mutex = self.scheduler.pool.mutex
        cdef CancellationTokenEx fresh = new_token()
        lock(mutex)
        if self.own_token is None:
            self.own_token = fresh
        token = self.own_token
        unlock(mutex)
        return token

    cdef Observers observe(self):
        cdef Mutex* mutex = self.scheduler.pool.mutex
        cdef Observers fresh
        if self.observers is None:
            fresh = Observers.__new__(Observers)
            lock(mutex)
            if self.observers is None:
                fresh.announced = is_done(&self.job)
                fence()  # it is read without the lock
                self.observers = fresh
            unlock(mutex)
        return self.observers


def release_inputs(TaskCore task):
    task.drop_inputs()


@cython.final
cdef class TaskTimeout(Alarm):
    cdef TaskCore task

    def __cinit__(self):
        self.skips_pauses = True

    cdef int ring(self, Debts debts) except -1:
        lock(self.task.scheduler.pool.mutex)
        self.task.job.stop_request = max(self.task.job.stop_request, KILL_AFTER_GRACE)
        unlock(self.task.scheduler.pool.mutex)
        message = f"the task ran for more than {self.task.time_limit:g} s"
        return self.task.request_cancel(BY_TIMEOUT, message, True, debts)
