# Every scheduler in the process, for the two events that concern them all: fork and exit.

cdef set live_schedulers = set()  # weak references

cdef enum:
    ALIVE
    DRAINING  # the last non-daemon thread has ended
    DRAINED

cdef enum:
    LONGEST_CHAIN_AT_EXIT = 8

cdef int64_t process_stage = ALIVE  # atomic
cdef dict chain_lengths = {}  # by the id of each task made since exit began


cdef int register_scheduler(Scheduler scheduler) except -1:
    live_schedulers.add(weakref.ref(scheduler, live_schedulers.discard))
    if load(&process_stage) == DRAINED:
        scheduler.close(False)
    return 0


def all_schedulers():
    return live(live_schedulers)


cpdef inline bint is_exiting() noexcept:
    return load(&process_stage) != ALIVE


def refuse_new_work():
    """From now on nothing can keep a scheduler busy but the work that it has accepted."""
    store(&process_stage, DRAINING)


cdef bint admits_at_exit(Scheduler scheduler, TaskCore task) except -1:
    """Whether this thread may still submit to a scheduler. `task` is None if it only asks.

    An accepted task may need another executor to finish. So it may pass work on to one, but
    never back to one that has passed work to its own, which could go on for ever.
    """
    cdef Worker worker = current_worker()
    cdef Scheduler reached
    if scheduler.is_helper or worker is None:
        return scheduler.is_helper
    cdef list downstream = [scheduler]
    for reached in downstream:
        downstream += reached.fed_at_exit.difference(downstream)
    if worker.scheduler in downstream or not may_extend_chain_at_exit(task):
        return False
    if task is not None:
        worker.scheduler.fed_at_exit.add(scheduler)
    return True


cdef bint may_extend_chain_at_exit(TaskCore task) except -1:
    """A task that makes a task, which makes another, and so on, is stopped after a few."""
    cdef Worker worker = current_worker()
    cdef int length = 1
    if worker is not None and worker.job != NULL:
        length += chain_lengths.get((<TaskCore>worker.job.task).id, 0)
    if task is not None:
        chain_lengths[task.id] = length
    return length <= LONGEST_CHAIN_AT_EXIT


def refuse_new_schedulers():
    """From now on new schedulers start closed, since nobody would join their threads."""
    store(&process_stage, DRAINED)


def become_main_thread():
    """Take over the pumping of replies from a main thread that is gone."""
    global main_thread_id, main_greenlet
    main_thread_id = PyThread_get_thread_ident()
    main_greenlet = current_greenlet() if threads_are_green() else None


def forget_parent_process():
    """In a forked child: executors start afresh, and the parent's tasks stay the parent's."""
    global process_generation
    cdef Scheduler scheduler
    process_generation += 1
    become_main_thread()
    pin_thread_state(None)
    thread_storage().fastexec_state = None
    store(&process_stage, ALIVE)
    for scheduler in all_schedulers():
        reset_inherited_pool(&scheduler.pool)
        scheduler.thread_set = scheduler.thread_set.without_threads()
        scheduler.dependents = set()
        scheduler.is_tracing, scheduler.trace = False, None
    forget_parents_interests()
    mailbox.forget_parent_process()
    clock.disarm(unpumped_warning)
    clock.forget_parent_process()


def leave_parents_greenlets():
    """In a forked worker process: stop the parent's greenlets from running here too."""
    if threads_are_green():
        green.discard_inherited_hub()
        clock.green_calls = None


os.register_at_fork(after_in_child=forget_parent_process)
