# Calling user code where there is no caller to raise to.

cdef object logger = logging.getLogger("fastexec")


cdef object call_logged(callback, argument, log, str message):
    """Call user code that has no caller to raise to. Return what it raised, if anything."""
    try:
        check_stack()
        callback(argument)
    except BaseException as error:
        if is_meant_for_the_program(error):
            raise
        log_error(log, message, argument, error)
        return error
    return None


cdef int log_error(log, str message, subject, error) except -1:
    try:
        log.error(message, subject, exc_info=error)
    except BaseException as log_failure:  # handlers and filters are user code too
        if is_meant_for_the_program(log_failure):
            raise
        report_unraisable(log_failure)
    return 0


cdef bint is_meant_for_the_program(error) except -1:
    """Whether it is Ctrl-C, sys.exit() or a gevent.Timeout, which must be raised and not logged."""
    if isinstance(error, Exception):
        return False
    cdef ThreadState thread = this_thread()
    cdef bint is_ours = thread.worker is not None or thread.is_clock
    return on_main_thread() or (threads_are_green() and not is_ours)


cdef void report_unraisable(error) noexcept:
    raise error  # Cython passes what a noexcept function raises to sys.unraisablehook
