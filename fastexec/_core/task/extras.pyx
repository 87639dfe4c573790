# What few tasks have, since a larger task costs a burst more page faults.
# Also the logging of a failure that nobody reads.

cdef set unread_failures = set()  # weak references


@cython.final
cdef class Extras:
    # Fixed before its task is accepted
    cdef str name
    cdef object retry
    cdef double time_limit
    # Written by whoever holds the task
    cdef int64_t failed_attempts  # under the pool's lock
    cdef Alarm pause
    cdef UnreadFailure failure


@cython.final
cdef class UnreadFailure:
    """It is logged when its task is freed, or at exit, unless somebody has looked by then."""

    cdef list facts  # (name, error), for whoever pops it
    cdef int generation
    cdef object __weakref__

    def __del__(self):
        self.log()

    cdef object take(self):
        try:
            return self.facts.pop() if self.facts else None
        except IndexError:
            return None

    cdef int log(self) except -1:
        facts = self.take()
        if facts is not None and self.generation == process_generation:
            log_error(logger, "the task %s failed, and nobody read its error", facts[0], facts[1])
        return 0


cdef inline Extras extras_of(TaskCore task):
    """For whoever holds the task."""
    cdef Extras fresh
    if task.extras is None:
        fresh = Extras.__new__(Extras)
        fresh.time_limit = INFINITY
        fence()  # it is read without a lock
        task.extras = fresh
    return task.extras


cdef str name_of(TaskCore task):
    """For whoever holds the task, while it has its inputs."""
    if task.extras is not None and task.extras.name is not None:
        return task.extras.name
    return name_of_function(task.function)


cpdef str name_of_function(function):
    while type(function) is PARTIAL:
        function = function.func
    name = getattr(function, "__name__", None) if isinstance(function, NAMED_TYPES) else None
    return name if type(name) is str else type(function).__name__


cdef tuple NAMED_TYPES = (  # asking any other object for its name could run the program's code
    FunctionType, MethodType, BuiltinFunctionType, type, type(name_of_function)
)


cdef int expect_reader(TaskCore task, error) except -1:
    """For whoever is about to fail the task."""
    if task.job.logs_failure != IF_UNREAD or task.job.is_standard or task.job.reply_pending:
        return 0
    cdef UnreadFailure failure = UnreadFailure.__new__(UnreadFailure)
    failure.facts = [(name_of(task), error)]
    failure.generation = process_generation
    unread_failures.add(weakref.ref(failure, unread_failures.discard))
    extras_of(task).failure = failure
    fence()  # pairs with the fence in note_reader()
    if task.job.logs_failure == NEVER:
        failure.take()
    return 0


cdef int note_reader(TaskCore task) except -1:
    """Somebody has its outcome, or will be given it."""
    if task.job.logs_failure == IF_UNREAD:
        task.job.logs_failure = NEVER
        fence()
        if task.extras is not None and task.extras.failure is not None:
            task.extras.failure.take()
    return 0


@atexit.register
def log_unread_failures():
    for failure in live(unread_failures):
        (<UnreadFailure>failure).log()
