# What a task needs of the scheduler that accepted it. Each of these takes the pool's lock.

cdef class TaskOwner:
    cdef readonly bint in_processes  # whether its tasks run in worker processes

    cdef CancellationTokenEx token_of(self, TaskCore task):
        """The task's token, which is made on first use."""
        raise NotImplementedError

    cdef Observers observers_of(self, TaskCore task):
        """The task's observers, which are made on first use."""
        raise NotImplementedError

    cdef object snapshot_of(self, TaskCore task):
        raise NotImplementedError

    cdef bint wait_for(self, TaskCore task, double deadline) except -1:
        """Block until the task is done (True) or the deadline passes (False)."""
        raise NotImplementedError

    cdef bint withdraw(
        self, TaskCore task, int reason, str message, bint even_if_running, PendingCallbacks pending
    ) except -1:
        """Cancel the task's token. If the task is queued, end it too, and return True."""
        raise NotImplementedError

    cdef int request_stop(self, TaskCore task, int request) except -1:
        """Ask for the task's worker process to be killed: KILL or KILL_AFTER_GRACE."""
        raise NotImplementedError

    cdef bint end_without_worker(
        self, TaskCore task, int64_t expected, int64_t state, outcome, PendingCallbacks pending
    ) except -1:
        """Decide the task's outcome, if it is still in the expected state. True if it was."""
        raise NotImplementedError

    cdef bint claim(self, TaskCore task) except -1:
        """Start a task that is in no queue, on this thread. False if it has been cancelled."""
        raise NotImplementedError

    cdef int note_reply(self, TaskCore task, str error) except -1:
        """Record that the task's reply has run, and what it raised."""
        raise NotImplementedError

    cdef TaskCore add_continuation(
        self, TaskCore task, executor, worker, reply, priority, dispatch, args, token, timeout
    ):
        """Task.then()."""
        raise NotImplementedError

    cdef int release(self, TaskCore task, tuple leading_args, PendingCallbacks pending) except -1:
        """Queue a dormant task, unless it has been cancelled. A full queue only delays it."""
        raise NotImplementedError

    cdef int remove_from_scope(self, TaskCore task) except -1:
        raise NotImplementedError
