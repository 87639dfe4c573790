# Every scheduler in the process, for the two events that concern them all: fork and exit.

cdef set live_schedulers = set()  # weak references
cdef int64_t exiting = False  # atomic


cdef int keep_track_of(Scheduler scheduler) except -1:
    live_schedulers.add(weakref.ref(scheduler, live_schedulers.discard))
    if load(&exiting):
        scheduler.close(False)
    return 0


cpdef list live(set references):
    """What a set of weak references leads to. Unlike a WeakSet, any thread may be changing it."""
    referents = [reference() for reference in list(references)]
    return [referent for referent in referents if referent is not None]


def all_schedulers():
    return live(live_schedulers)


def refuse_new_schedulers():
    """From now on schedulers are born closed, since nobody would join their threads."""
    store(&exiting, True)


def become_main_thread():
    """Take over the pumping of replies from a main thread that is gone."""
    global main_thread_id
    main_thread_id = PyThread_get_thread_ident()


def forget_parent_process():
    """In a forked child: executors start afresh, and the parent's tasks stay the parent's."""
    global process_generation
    cdef Scheduler scheduler
    process_generation += 1
    become_main_thread()
    thread_locals.state = None
    store(&exiting, False)
    for scheduler in all_schedulers():
        reset_inherited_pool(&scheduler.pool)
        scheduler.roster = Roster(scheduler.name)
        scheduler.dependents.clear()
    mailbox.forget_parent_process()
    clock.forget_parent_process()


os.register_at_fork(after_in_child=forget_parent_process)
