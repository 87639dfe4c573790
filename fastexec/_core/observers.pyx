# What makes a task a concurrent.futures.Future to other people's code. It costs more than all
# the rest of a task, so it is made only when somebody asks.

cdef tuple FUTURE_STATES = ("PENDING", "RUNNING", "FINISHED", "FINISHED", "CANCELLED_AND_NOTIFIED")

cdef object standard_logger = logging.getLogger("concurrent.futures")


@cython.final
cdef class Observers:
    # The standard wait() reads `_state` and adds a waiter under `condition`, and expects to be
    # notified exactly if it saw an unfinished state. So it sees one until the announcement.
    cdef object condition  # re-entrant; guards the rest
    cdef list waiters
    cdef list callbacks
    cdef bint announced
    # Rare enough to live here too, but guarded by the pool's lock
    cdef Follower last_follower  # until the task is done
    cdef str reply_error
    cdef int closers  # how many threads wait for a scope to close on its behalf
    cdef bint discharged  # from its scope, since these observers were made

    def __cinit__(self):
        self.condition = RLock()  # threading's wrapper is Python, which Ctrl-C can interrupt
        self.waiters = []
        self.callbacks = []


def announce(TaskCore task):
    """Tell the waiters of a done task, once. From then on nobody adds to its callbacks."""
    cdef Observers observers = task.observers
    with observers.condition:
        if observers.announced:
            return
        observers.announced = True
        tell_each_waiter(task, iter(observers.waiters))


cdef int tell_each_waiter(TaskCore task, waiters) except -1:
    try:
        for waiter in waiters:
            if task.job.state == SUCCEEDED:
                waiter.add_result(task)
            elif task.job.state == FAILED:
                waiter.add_exception(task)
            else:
                waiter.add_cancelled(task)
    except BaseException:  # an interrupt on the main thread: the rest are still owed
        tell_each_waiter(task, waiters)
        raise
    return 0


# The private protocol of concurrent.futures.wait(), for tasks and standard futures alike. A waiter
# gets one call of add_result, add_exception or add_cancelled. These are compiled so that no signal
# handler runs while they hold a condition: it might wait for the worker that needs it.

cpdef bint is_announced(future) except -1:
    """A cancelled standard future counts only once its executor has noticed."""
    return future._state in ("FINISHED", "CANCELLED_AND_NOTIFIED")


def add_waiter(future, waiter):
    """Return False, and add nothing, if the future is already done."""
    with future._condition:
        if is_announced(future):
            return False
        future._waiters.append(waiter)
        return True


def remove_waiter(future, waiter):
    with future._condition:
        future._waiters.remove(waiter)


def finish_announcing(task):
    """If a task is done, return only once all its waiters have been told."""
    with task._condition:
        pass


def run_done_callbacks(TaskCore task):
    cdef list callbacks = task.observers.callbacks
    task.observers.callbacks = None
    run_each_callback(task, iter(callbacks))


cdef int run_each_callback(TaskCore task, callbacks) except -1:
    try:
        for callback in callbacks:
            run_done_callback(task, callback)
    except BaseException:  # an interrupt on the main thread: the rest are still owed
        run_each_callback(task, callbacks)
        raise
    return 0


cdef int run_done_callback(TaskCore task, callback) except -1:
    log = standard_logger if task.job.is_standard else logger
    call_logged(callback, task, log, "exception calling callback for %r")
    return 0
