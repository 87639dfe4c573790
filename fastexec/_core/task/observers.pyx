# What makes a task a concurrent.futures.Future to other people's code. It costs more than all
# the rest of a task, so it is made only when somebody asks.

cdef object standard_logger = logging.getLogger("concurrent.futures")


@cython.final
cdef class Observers:
    # The standard wait() reads `_state` and adds a waiter under `condition`, and expects to be
    # notified exactly if it saw an unfinished state. So `_state` is unfinished until `announced`.
    cdef object condition  # re-entrant; guards the rest
    cdef list waiters
    cdef list callbacks
    cdef bint announced
    # An ordered set of its continuations. Whoever takes one out passes the outcome on to it.
    cdef dict followers
    # These are rarely needed, so they live here too. The pool's lock guards them.
    cdef str reply_error
    cdef int closers  # how many threads wait for a scope to close on its behalf
    cdef bint left_scope  # the task has left its scope since these observers were made

    def __cinit__(self):
        # threading.RLock() is a Python function, which Ctrl-C could interrupt.
        self.condition = threading.RLock() if threads_are_green() else _thread.RLock()
        self.followers = {}
        self.waiters = []
        self.callbacks = []


def announce(TaskCore task):
    """Tell the waiters of a done task, once. From then on nobody adds to its callbacks."""
    cdef Observers observers = task.observers
    try:
        with observers.condition:
            if not observers.announced:
                observers.announced = True
                if observers.waiters:
                    tell_each_waiter(task, iter(observers.waiters[:]))
    except (KeyboardInterrupt, SystemExit):  # perhaps while it waited for the condition
        announce(task)
        raise


cdef int tell_each_waiter(TaskCore task, waiters) except -1:
    try:
        for waiter in waiters:
            if task.job.state == SUCCEEDED:
                tell = waiter.add_result
            else:
                tell = waiter.add_exception if task.job.state == FAILED else waiter.add_cancelled
            if isinstance(waiter, StandardWaiter) and on_main_thread() and not threads_are_green():
                call_uninterrupted(functools.partial(tell, task))
            else:
                tell(task)
    except BaseException:  # an interrupt on the main thread; the rest must still be told
        tell_each_waiter(task, waiters)
        raise
    return 0


cdef int call_uninterrupted(call) except -1:
    """Have another thread make a call that Ctrl-C could leave half done, and that cannot be redone.

    A standard waiter counts down and sets a threading.Event, all in Python.
    """
    try:
        clock.call_soon(call)
    except RuntimeError:  # the clock's thread cannot be started
        call()
    except BaseException:
        call_uninterrupted(call)
        raise
    return 0


@cython.final
cdef class FinishedFutures:
    """The waiter behind our own wait(). It is compiled, so Ctrl-C cannot interrupt it."""

    cdef readonly object futures
    cdef readonly Signal signal

    def __cinit__(self):
        self.futures = collections.deque()
        self.signal = Signal()

    def add_result(self, future):
        self.futures.append(future)
        self.signal.set()

    def add_exception(self, future):
        self.add_result(future)

    def add_cancelled(self, future):
        self.add_result(future)


def remove_done_callback(TaskCore task, callback):
    cdef Observers observers = task.get_observers()
    with observers.condition:
        if not observers.announced and callback in observers.callbacks:
            observers.callbacks.remove(callback)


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
    except BaseException:  # an interrupt on the main thread; the rest must still run
        run_each_callback(task, callbacks)
        raise
    return 0


cdef int run_done_callback(TaskCore task, callback) except -1:
    log = standard_logger if task.job.is_standard else logger
    call_logged(callback, task, log, "exception calling callback for %r")
    return 0
