# A process task's call, pickled at submit so that later changes to its arguments do not reach it.

cdef int64_t PAYLOAD_BUDGET = 128 << 20  # bytes in each executor; docs/processes.md states it
cdef double LONGEST_OVERTAKING = 0.25  # seconds after which a job is no longer overtaken

cdef enum:
    MAX_JOBS_OVERTAKEN = 256


cdef struct PayloadCounts:  # atomic
    int64_t size
    int64_t unpickled


@cython.final
@cython.no_gc_clear
cdef class Payload:
    cdef Scheduler scheduler
    cdef tuple call  # (function, args, kwargs). kwargs is None for a native body.
    cdef Py_hash_t affinity  # or 0
    cdef object translate_error
    # Set once, under the pool's lock
    cdef object pickled  # a list of buffers (a subclass has an `extra_size`), or what was raised
    cdef int64_t size

    def __dealloc__(self):
        if self.pickled is None:
            add(&self.scheduler.payloads.unpickled, -1)
        add(&self.scheduler.payloads.size, -self.size)

    cdef int pickle(self) except -1:
        """Two threads may do this at once. The first to finish wins."""
        cdef int64_t size = 0
        if self.pickled is not None:
            return 0
        pickled = self.try_to_pickle()
        if not isinstance(pickled, list) and may_run_signal_handlers():
            error, pickled = pickled, self.try_to_pickle()
            # The retry worked, so the first error came from a signal handler. Our caller gets it.
            if isinstance(pickled, list):
                raise error
        if isinstance(pickled, list):
            for part in pickled:
                size += len(part)
            size += 0 if type(pickled) is list else pickled.extra_size
        lock(self.scheduler.pool.mutex)
        if self.pickled is None:
            fence()  # it is read without the lock
            self.pickled, self.size = pickled, size
            add(&self.scheduler.payloads.unpickled, -1)
            add(&self.scheduler.payloads.size, size)
        unlock(self.scheduler.pool.mutex)
        return 0

    cdef object try_to_pickle(self):
        try:
            return self.scheduler.pickle_call(*self.call)
        except BaseException as error:
            if is_meant_for_the_program(error):
                raise
            return error


cdef int attach_payload(TaskCore task, kwargs, bint may_pickle) except -1:
    """Pickle a new task's call now, unless the budget is used up and many tasks are ahead of it."""
    cdef Scheduler scheduler = <Scheduler>task.owner
    cdef Payload payload = Payload.__new__(Payload)
    payload.scheduler = scheduler
    increment(&scheduler.payloads.unpickled)
    payload.call = (task.function, unpack_arguments(task.arguments), kwargs)
    task.call_state = payload
    task.arguments = NO_ARGS  # release() puts the result that a continuation receives here
    if not may_pickle:
        return 0
    if load(&scheduler.payloads.size) >= PAYLOAD_BUDGET:
        lock(scheduler.pool.mutex)
        may_pickle = scheduler.pool.lanes.length - free_slots_locked(&scheduler.pool) < (
            look_ahead_locked(&scheduler.pool)
        )
        unlock(scheduler.pool.mutex)
    return may_pickle and payload.pickle()


cdef inline int64_t look_ahead_locked(Pool* pool) noexcept nogil:
    """How many waiting calls the standard pool keeps pickled. We pickle no later than it does."""
    return pool.worker_count + 1


cdef int pickle_next_payloads(Scheduler scheduler) except -1:
    cdef TaskCore task
    lock(scheduler.pool.mutex)
    cdef int64_t count = free_slots_locked(&scheduler.pool) + look_ahead_locked(&scheduler.pool)
    unlock(scheduler.pool.mutex)
    for task in scheduler.tasks(False, count):
        lock(scheduler.pool.mutex)
        payload = task.call_state if task.job.state == QUEUED else None
        unlock(scheduler.pool.mutex)
        if payload is not None:
            (<Payload>payload).pickle()
            payload = None  # or it would be freed under the lock, with the call's arguments
    return 0


cdef int note_priority(Scheduler scheduler, int priority) except -1:
    """Only a program that mixes priorities pays for asking running tasks to yield."""
    cdef int64_t lowest = load(&scheduler.lowest_priority)
    if priority > lowest:
        scheduler.on_urgent_task(priority)
    while priority < lowest and not replace(&scheduler.lowest_priority, lowest, priority):
        lowest = load(&scheduler.lowest_priority)
    return 0


cdef int set_process_options(TaskCore task, affinity, translate_error) except -1:
    if not task.owner.in_processes:
        raise TypeError("affinity and translate_error apply only to worker processes")
    cdef Payload payload = task.call_state
    if affinity is not None:
        payload.affinity = hash(affinity) | <Py_hash_t>1 << 62  # never 0
    if translate_error is not None:
        check_function(translate_error, "translate_error")
        payload.translate_error = translate_error
    return 0


cdef inline Py_hash_t affinity_locked(Job* job) noexcept:
    return (<Payload>(<TaskCore>job.task).call_state).affinity


cdef Job* prefer_locked(Pool* pool, Job* first, Deque* own, double now) noexcept:
    """A job near the head of a lane with this worker's affinity, or else with no other worker's."""
    cdef Job* job = first
    cdef Job* unowned = NULL
    if now - first.queued_at > LONGEST_OVERTAKING:
        return first
    for _ in range(MAX_JOBS_OVERTAKEN):
        if job == NULL or affinity_locked(job) == 0:  # a job with no affinity is never overtaken
            break
        if affinity_locked(job) == own.affinity:
            return job
        if unowned == NULL and not is_a_workers_locked(pool, affinity_locked(job)):
            unowned = job
        job = job.next
    return first if unowned == NULL else unowned


cdef bint is_a_workers_locked(Pool* pool, Py_hash_t affinity) noexcept:
    cdef Deque* worker = pool.deques.orphans.next
    while worker != NULL and worker.affinity != affinity:
        worker = worker.next
    return worker != NULL


def priority_of(TaskCore task):
    return task.job.priority


def error_translator(TaskCore task):
    """For a runner: a started task's `translate_error`, or None."""
    return (<Payload>task.call_state).translate_error


def take_request(TaskCore task):
    """For a runner: a started task's pickled call, and the arguments to put before its own.

    The runner empties the list once it has been sent. Raises what pickling raised.
    """
    cdef Payload payload = task.call_state
    payload.pickle()
    if load(&payload.scheduler.payloads.unpickled) > 0:
        pickle_next_payloads(payload.scheduler)
    if not isinstance(payload.pickled, list):
        raise payload.pickled
    if task.extras is not None and task.extras.retry is not None:  # it may be needed again
        return list(payload.pickled), ()
    add(&payload.scheduler.payloads.size, -exchange(&payload.size, 0))
    return payload.pickled, unpack_arguments(task.arguments)


def is_native(TaskCore task):
    return not task.job.is_standard
