# Retries. Between attempts a task is paused: queued, but in no lane, and with no worker.

@cython.final
cdef class Attempt(Alarm):
    """One run of a task that may be retried. Its timeout cancels its own token, not the task's."""

    cdef TaskCore task
    cdef int64_t number
    cdef CancellationTokenEx token

    def __cinit__(self, TaskCore task):
        self.task = task
        self.number = task.extras.failed_attempts
        self.token = CancellationTokenSourceEx(task.own_token).token
        self.skips_pauses = True

    cdef int expire(self, PendingCallbacks pending) except -1:
        cdef Job* job = &self.task.job
        lock(pool_of(self.task).mutex)
        if self.task.extras.failed_attempts == self.number:  # or it would stop the next attempt
            job.stop_request = max(job.stop_request, KILL_AFTER_GRACE)
        unlock(pool_of(self.task).mutex)
        message = f"the task ran for more than {self.task.extras.time_limit:g} s"
        return self.token.cancel(BY_TIMEOUT, message, pending)

    cdef object pause_after(self, error):
        """Seconds until the next attempt, or None if there is to be none."""
        if self.task.own_token.observe() or (<Scheduler>self.task.owner).failure is not None:
            return None
        return self.task.extras.retry._pause_after(self.number + 1, error, self.token.observe())


@cython.final
cdef class Pause(Alarm):
    cdef object task  # a weak reference, as the task holds this. The queue keeps a paused one.

    def __cinit__(self, TaskCore task):
        self.task = weakref.ref(task)

    cdef int expire(self, PendingCallbacks pending) except -1:
        task = self.task()
        if task is not None and resume(task):
            pending.callbacks.add(find_thread, task)  # starting one is no work for the clock
        return 0


cdef int pause_for(TaskCore task, double seconds) except -1:
    """Resume a paused task after that time."""
    cdef Pause pause = <Pause>task.extras.pause
    try:
        if seconds > 0:
            clock.arm(pause, monotonic() + seconds)
    except RuntimeError:  # the clock's thread cannot be started
        seconds = 0
    if is_done(&task.job):  # its canceller may have come before the alarm was armed
        clock.disarm(pause)
    elif seconds == 0 and resume(task):
        find_thread(task)
    return 0


cdef bint resume(TaskCore task) except -1:
    """Return whether its pool lacks a thread."""
    cdef Pool* pool = pool_of(task)
    cdef double now = monotonic()
    if task.is_inherited():
        return False
    lock(pool.mutex)
    resume_locked(pool, &task.job, now)
    cdef bint lacks_thread = lacks_thread_locked(pool, 0)
    unlock(pool.mutex)
    return lacks_thread


def find_thread(TaskCore task):
    cdef PendingCallbacks pending
    with PendingCallbacks() as pending:
        (<Scheduler>task.owner).find_thread_for(task, pending)
