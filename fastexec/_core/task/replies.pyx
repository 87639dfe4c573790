# Running replies: on a worker, or on the main thread by way of the mailbox.

cdef double UNPUMPED_WARNING_SECONDS = 5.0


def run_reply(TaskCore task):
    cdef list in_progress = this_thread().in_progress
    cdef str message = None
    reply = task.reply
    task.reply = None
    in_progress.append(task)
    try:
        error = call_logged(reply, task, logger, "the reply of %r raised")
        if error is not None:
            message = describe(error)
    except BaseException as interruption:
        message = describe(interruption)
        raise
    finally:
        in_progress.pop()
        if not task.is_inherited():
            task.owner.note_reply(task, message)
            task.leave_scope()


def warn_of_unpumped_replies(count):
    logger.warning(
        "%d reply(s) have waited %g s for the main thread, which is busy or blocked in a call "
        "that does not pump. Wait through fastexec (task.result, fastexec.wait), call "
        "fastexec.check_synchronize(), or watch fastexec.synchronize_fileno() in your event loop.",
        count, UNPUMPED_WARNING_SECONDS,
    )


@cython.final
cdef class UnpumpedWarning(Alarm):
    cdef int expire(self, PendingCallbacks pending) except -1:
        cdef double now = monotonic()
        cdef int64_t count
        cdef double due = mailbox.check_backlog(now, UNPUMPED_WARNING_SECONDS, &count)
        if due <= now:
            pending.callbacks.add(warn_of_unpumped_replies, count)
        elif count > 0:
            clock.arm(self, due)
        return 0


cdef UnpumpedWarning unpumped_warning = UnpumpedWarning()
cdef object RUN_REPLY = run_reply


cpdef post_reply(TaskCore task):
    if not mailbox.post(RUN_REPLY, task):
        try:
            clock.arm(unpumped_warning, monotonic() + UNPUMPED_WARNING_SECONDS)
        except RuntimeError:
            mailbox.unwatch()  # no timer thread could start, and the next reply tries again


cdef bint has_pumped_since(void* mark) noexcept nogil:
    return mailbox.pumped > (<int64_t*>mark)[0]


def check_synchronize(timeout=0):
    """Run the replies that wait for the main thread, and return how many ran.

    If there are none, wait up to `timeout` seconds for the first. Raises RuntimeError on any
    other thread, and ValueError if `timeout` is negative.
    """
    cdef double deadline = checked_deadline(timeout)
    cdef int64_t mark = mailbox.pumped
    cdef Parker* nobody = NULL
    if not on_main_thread():
        raise RuntimeError("check_synchronize() must be called on the main thread")
    if mailbox.is_empty():
        wait_until(condition_of(mailbox.mutex, &nobody, has_pumped_since, &mark), deadline)
    # Run only those already here, or busy workers could keep the caller for ever.
    for _ in range(load(&mailbox.count)):
        mailbox.pump_one()
    return mailbox.pumped - mark


def synchronize_fileno():
    """A descriptor that is readable while replies wait. Watch it, but do not read or close it."""
    return mailbox.fileno()
