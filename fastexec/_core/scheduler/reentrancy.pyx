# What this thread was doing when a signal handler or finalizer interrupted it (invariant 14).

@cython.final
cdef class ReentrancyGuard:
    """Marks code that must finish before a scheduler can be idle, so no handler there may wait."""

    cdef Scheduler scheduler
    cdef ThreadState thread

    def __cinit__(self, Scheduler scheduler not None):
        self.scheduler = scheduler
        self.thread = this_thread()

    def __enter__(self):
        self.thread.guarded.append(self.scheduler)

    def __exit__(self, exc_type, exc_value, traceback):
        self.thread.guarded.pop()


cdef list interrupted_tasks(ThreadState thread):
    """The tasks, other than a worker's own, that cannot finish before this thread goes on."""
    cdef PendingCallbacks pending
    cdef list tasks = thread.in_progress[:]
    for pending in thread.pending:
        tasks += pending.withdrawn
    return tasks


cdef bint is_running_here(TaskCore task) except -1:
    cdef Worker worker = current_worker()
    return worker is not None and (worker.job == &task.job or task in this_thread().helping_tasks)
