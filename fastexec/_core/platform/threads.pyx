# The thread that a call is on: a system thread or, under a monkey patch, a greenlet (green.py).

cdef extern from "Python.h":
    bint PyCFunction_Check(object)


cdef extern from * nogil:
    """
    #include <pthread.h>

    /* Whether little of this thread's C stack is left: a quarter of it, or 256 kB at most. */
    static int fx_stack_is_low(void) {
        static __thread char* limit;
        pthread_attr_t attributes;
        void* lowest;
        size_t size;
        if (limit == NULL && pthread_getattr_np(pthread_self(), &attributes) == 0) {
            pthread_attr_getstack(&attributes, &lowest, &size);
            pthread_attr_destroy(&attributes);
            limit = (char*)lowest + (size / 4 < (256 << 10) ? size / 4 : 256 << 10);
        }
        return (char*)__builtin_frame_address(0) < limit;
    }

    static __thread PyObject* fx_worker_state;
    """
    bint stack_is_low "fx_stack_is_low" ()
    # A working system thread's ThreadState. Looking it up would touch objects that all share.
    PyObject* worker_state "fx_worker_state"


cdef uint8_t process_generation = 0  # how many forks lie between the first process and this one

cdef dict thread_functions = vars(_thread)
cdef object current_greenlet = None  # greenlet.getcurrent, once threads are green
cdef object main_greenlet = None  # if one has taken over from the main thread
cdef object thread_locals = green.unpatched("_thread", "_local")()
cdef unsigned long main_thread_id = (
    PyThread_get_thread_ident()
    if threading.current_thread() is threading.main_thread() or green.patching_library()
    else threading.main_thread().ident
)


cpdef inline bint threads_are_green() except -1:
    """Whether gevent or eventlet has patched threads, which may happen after our import."""
    global current_greenlet
    if current_greenlet is None and not PyCFunction_Check(thread_functions["get_ident"]):
        if green.patching_library() is not None:
            current_greenlet = sys.modules["greenlet"].getcurrent
    return current_greenlet is not None


cdef inline object green_thread():
    """The current greenlet, or None if it is the main greenlet of its system thread."""
    if not threads_are_green():
        return None
    greenlet = current_greenlet()
    return None if greenlet.parent is None or greenlet is main_greenlet else greenlet


cdef inline bint may_run_signal_handlers() noexcept nogil:
    return PyThread_get_thread_ident() == main_thread_id


cdef inline bint on_main_thread() except -1:
    return may_run_signal_handlers() and green_thread() is None


cdef class WorkerBase:
    """A worker, as a wait on its thread sees it (invariant 10). The scheduler implements it."""

    cdef bint may_block(self) noexcept:
        """Whether it is running a task that gives up its slot while it waits."""
        return False

    cdef bint block(self) except -1:
        """Count as blocked. Return whether a spare thread takes this one's place."""
        raise NotImplementedError

    cdef void unblock(self) noexcept:
        pass

    cdef bint help(self, task) except -1:
        """Run that task, or a descendant of it, inside the current one. False if none can start."""
        raise NotImplementedError

    cdef int help_towards(self, awaited) except -1:
        """Run, in that way, whatever an awaited task or scope still needs."""
        raise NotImplementedError


@cython.final
cdef class ThreadState:
    """What the current thread is in the middle of. No other thread touches it."""

    cdef WorkerBase worker  # None unless this is a worker thread
    cdef object token  # of the body that is running, if one is
    cdef list deferred  # by that body, or None
    cdef bint is_clock
    cdef list in_progress  # each task that it is replying to, or submitting to a scope
    cdef list guarded  # the scheduler of each ReentrancyGuard section that it is in
    cdef list helping_tasks  # the tasks that are running another inside themselves
    cdef list pending  # the PendingCallbacks of each cancellation that it has yet to finish

    def __cinit__(self):
        self.in_progress = []
        self.guarded = []
        self.helping_tasks = []
        self.pending = []


cdef inline object thread_storage():
    greenlet = green_thread()
    return thread_locals if greenlet is None else greenlet


cdef inline void pin_thread_state(ThreadState state) noexcept:
    """The caller keeps it alive until it pins None."""
    global worker_state
    worker_state = NULL if state is None or current_greenlet is not None else <PyObject*>state


cdef ThreadState this_thread():
    if worker_state != NULL and current_greenlet is None:
        return <ThreadState>worker_state
    storage = thread_storage()
    state = getattr(storage, "fastexec_state", None)
    if state is None:
        state = storage.fastexec_state = ThreadState()
    return state


cdef inline WorkerBase worker_here():
    return None if on_main_thread() else this_thread().worker


cdef inline int check_stack() except -1:
    """Call it before running user code inside a call of ours, which that code may repeat.

    Python's recursion limit does not count our C frames, and a program may have raised it.
    """
    if stack_is_low():
        raise RecursionError("calls through fastexec are nested too deeply for this thread's stack")
    return 0
