# A task: its outcome, its cancellation, and the methods of a Future.

cdef str INHERITED_MESSAGE = "this task belongs to the process that this one was forked from"

cdef tuple NO_ARGS = ()


cdef inline object pack_arguments(tuple args):
    return args[0] if len(args) == 1 and type(args[0]) is not tuple else args


cdef inline tuple unpack_arguments(arguments):
    return <tuple>arguments if type(arguments) is tuple else (arguments,)


cdef class TaskCore(Withdrawable):
    cdef Job job
    # Fixed before it is accepted
    cdef TaskOwner owner
    cdef int64_t id
    cdef object scope  # the group or trigger that it belongs to, if any
    cdef Extras extras  # or else set once, by whoever holds it
    # Owned by whoever takes it off the queue, who drops them as soon as it can
    cdef object function
    cdef object arguments  # a tuple, or a lone non-tuple argument, which saves an allocation
    # A native task's context snapshot, a standard task's keywords, or a process task's Payload
    cdef object call_state
    cdef CancellationToken parent
    cdef object reply
    cdef object outcome  # the result or exception, written before the state says so
    # Guarded by the pool's lock, and so changed only by the scheduler layer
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
        name = "" if self.name is None else f" {self.name!r}"
        return f"<Task {self.id}{name} {STATES[load(&self.job.state)].name}>"

    # The future

    def result(self, timeout=None):
        """Wait up to `timeout` seconds for the body's return value, or raise what it raised.

        Raises OperationCancelled if the task was cancelled, TimeoutError if time runs out, and
        RuntimeError where wait_for() does.
        """
        return self.get_result(timeout)

    def exception(self, timeout=None):
        """Like result(), but return what the body raised, or None."""
        return self.wait_for_error(timeout)

    def wait_for(self, timeout=None):
        """Block until the task is done (True) or `timeout` seconds pass (False).

        Raises ValueError if `timeout` is negative. Raises RuntimeError if a task waits for itself
        with no timeout, or a forked child waits for its parent's task.
        """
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
        """Call `fn(task)` when the task is done, or at once if it is. What it raises is logged."""
        cdef Observers observers
        note_reader(self)
        if not is_done(&self.job):
            observers = self.get_observers()
            with observers.condition:
                if not observers.announced:
                    observers.callbacks.append(fn)
                    return
        run_done_callback(self, fn)

    @property
    def _condition(self):
        cdef Observers observers = self.get_observers()
        if is_done(&self.job):
            announce(self)  # so that `_state` agrees with what done() may already have said
        return observers.condition

    @property
    def _waiters(self):
        self.check_awaitable()
        return self.get_observers().waiters

    @property
    def _state(self):
        cdef Observers observers = self.get_observers()
        cdef int64_t state = load(&self.job.state)
        return FUTURE_STATES[state if observers.announced else min(state, RUNNING)]

    @property
    def _result(self):
        return self.outcome if load(&self.job.state) == SUCCEEDED else None

    @property
    def _exception(self):
        note_reader(self)
        return self.outcome if load(&self.job.state) == FAILED else None

    @property
    def _done_callbacks(self):
        callbacks = self.get_observers().callbacks
        return [] if callbacks is None else callbacks

    # What a task adds

    @property
    def state(self):
        """The TaskState."""
        return STATES[load(&self.job.state)]

    @property
    def name(self):
        """The name that it was submitted with, or None."""
        return None if self.extras is None else self.extras.name

    @property
    def token(self):
        """The token that the body receives. With `retry`, each attempt gets a child of it."""
        return self.owner.token_of(self)

    def cancel(self):
        """Cancel a queued task, or signal a running one's token. Return whether it is CANCELLED.

        A running future of fastexec.futures is left alone.
        """
        return self.cancel_now(BY_USER, "", not self.job.is_standard)

    def cancel_with_reason(self, reason, message=""):
        """Like cancel(), recording a `reason` and a `message`.

        Raises ValueError unless `reason` is a CancelReason, and TypeError unless `message` is text.
        """
        cdef int index = member_index(REASONS, reason, "reason")
        return self.cancel_now(index, checked_message(message), not self.job.is_standard)

    def join(self, timeout=None):
        """Like result(), but with no `timeout` a worker runs this task or its descendants itself.

        Raises RecursionError if joins nest too deeply for the thread's stack.
        """
        cdef WorkerBase worker
        if timeout is None and not is_done(&self.job):
            worker = worker_here()
            while worker is not None and not is_done(&self.job) and worker.help(self):
                pass
        return self.get_result(timeout)

    def then(
        self, worker, reply=None, priority=None, dispatch=Dispatch.WORKER, *,
        args=(), token=None, timeout=None, executor=None,
    ):
        """Run `worker(token, result, *args)` after this task succeeds, and return that task.

        It holds no thread meanwhile, and fails or is cancelled if this task is. The options and
        errors are submit()'s, but a full queue only delays it. `priority` and `executor` default
        to this task's, or the executor to `continue_on`, or after a process task to the default.
        """
        if priority is None:
            priority = PRIORITIES[self.job.priority]
        return self.owner.add_continuation(
            self, executor, worker, reply, priority, dispatch, args, token, timeout
        )

    def kill(self):
        """Cancel a task of a process executor, killing its worker process if it has started.

        Raises RuntimeError for a task that runs on a thread.
        """
        if not self.owner.in_processes:
            raise RuntimeError("only a task that runs in a worker process can be killed")
        self.owner.request_stop(self, KILL)
        self.cancel_now(BY_USER, "the task was killed", True)

    def snapshot(self):
        """The task at one instant, as a TaskSnapshot."""
        if load(&self.job.state) == FAILED:
            note_reader(self)
        return self.owner.snapshot_of(self)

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
        if self.job.state == SUCCEEDED:
            return None
        note_reader(self)
        return self.outcome

    cdef inline bint wait(self, double deadline) except -1:
        if is_done(&self.job):
            return True
        self.check_awaitable()
        return self.owner.wait_for(self, deadline)

    cdef inline int check_awaitable(self) except -1:
        if self.is_inherited() and not is_done(&self.job):
            raise RuntimeError(INHERITED_MESSAGE)
        return 0

    cdef inline bint is_inherited(self) noexcept:
        return self.job.generation != process_generation

    # Cancelling

    cdef bint cancel_now(self, int reason, str message, bint even_if_running) except -1:
        cdef PendingCallbacks pending
        cdef bint withdrawn = False
        if not is_done(&self.job):
            with PendingCallbacks() as pending:
                withdrawn = self.request_cancel(reason, message, even_if_running, pending)
        return withdrawn or load(&self.job.state) == CANCELLED

    cdef bint request_cancel(
        self, int reason, str message, bint even_if_running, PendingCallbacks pending
    ) except -1:
        """Publish a cancellation. Return True if that took the task off the queue."""
        if self.is_inherited():
            return False
        return self.owner.withdraw(self, reason, message, even_if_running, pending)

    cdef int on_cancel(self, CancellationToken parent, PendingCallbacks pending) except -1:
        return self.request_cancel(parent.record.reason, parent.message(), True, pending)

    cdef int on_withdrawal(self, PendingCallbacks pending) except -1:
        """For a task that ended without a worker: list the steps that a worker would have taken."""
        show_to_collector(self)
        if self.job.state == FAILED and self.function is not None:  # as the task before it did
            expect_reader(self, self.outcome)
        if self.job.deque == NULL:  # otherwise its worker is still using the inputs
            pending.callbacks.add(release_inputs, self)
        if self.observers is not None:
            pass_on_outcome(self, pending)
            pending.callbacks.add(run_done_callbacks, self)
        if self.reply is None:
            self.leave_scope()
        elif self.job.dispatch == ON_WORKER:
            pending.replies.add(run_reply, self)
        else:
            pending.attempt(post_reply, self)  # starting the clock can be interrupted
        return 0

    cdef int announce_withdrawal(self, PendingCallbacks pending) except -1:
        return self.observers is not None and pending.attempt(announce, self)

    cdef inline int leave_scope(self) except -1:
        """Called once, when it is done and has replied."""
        if self.scope is not None:
            self.owner.remove_from_scope(self)
        return 0

    cdef inline int link(self, CancellationToken parent) except -1:
        """Call it before the task is accepted, so that whoever ends it finds the link to remove.

        The task ignores a cancellation until it is accepted, so call check_parent() afterwards.
        """
        self.parent = parent
        return parent is not None and parent.listen(self)

    cdef inline int check_parent(self, CancellationToken parent) except -1:
        if parent is not None and parent.observe():
            self.cancel_now(parent.record.reason, parent.message(), True)
        return 0

    cdef int undo_links(self) except -1:
        """Undo its links, after it was refused."""
        self.drop_inputs()
        return self.leave_scope()

    cdef inline int drop_inputs(self) except -1:
        if self.parent is not None:
            self.parent.forget(self)
            self.parent = None
        self.function = self.arguments = self.call_state = None
        return 0

    cdef inline Observers get_observers(self):
        return self.owner.observers_of(self) if self.observers is None else self.observers


def release_inputs(TaskCore task):
    if task.extras is not None and task.extras.pause is not None:
        clock.disarm(task.extras.pause)
    task.drop_inputs()


@cython.final
cdef class TaskTimeout(Alarm):
    cdef TaskCore task

    def __cinit__(self):
        self.skips_pauses = True

    cdef int expire(self, PendingCallbacks pending) except -1:
        self.task.owner.request_stop(self.task, KILL_AFTER_GRACE)
        message = f"the task ran for more than {self.task.extras.time_limit:g} s"
        return self.task.request_cancel(BY_TIMEOUT, message, True, pending)
