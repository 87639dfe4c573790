# The scheduler that runs user callbacks for the clock, so that none of them delays a deadline.

cdef double HELPER_IDLE_TIMEOUT = 1.0

cdef Scheduler helper = None  # made on first use; only the clock's thread touches it


def finish_on_helper(token, PendingCallbacks pending):
    finish_cancellation(pending)


cdef int submit_to_helper(PendingCallbacks pending) except -1:
    global helper
    if helper is None:
        helper = Scheduler(
            1, idle_timeout=HELPER_IDLE_TIMEOUT, name="fastexec-callbacks", is_helper=True
        )
    cdef TaskCore task = helper.new_task(finish_on_helper, (pending,))
    task.call_state = PyContext_CopyCurrent()
    try:
        helper.submit(task, 0, True)
    except RuntimeError:  # no thread can be started, so the clock runs them after all
        pending.run_callbacks()
    return 0


clock.run_on_helper = submit_to_helper
