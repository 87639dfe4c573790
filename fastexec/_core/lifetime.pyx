# Every scheduler in the process, for the two events that concern them all: fork and exit.

cdef set live_schedulers = set()  # weak references
cdef int64_t exiting = False  # atomic


cdef int keep_track_of(Scheduler scheduler) except -1:
    live_schedulers.add(weakref.ref(scheduler, live_schedulers.discard))
    if load(&exiting):
        scheduler.close(False)
    return 0


def all_schedulers():
    schedulers = [reference() for reference in list(live_schedulers)]
    return [scheduler for scheduler in schedulers if scheduler is not None]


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
        scheduler.unjoined.clear()
    mailbox.forget_parent_process()
    clock.forget_parent_process()


os.register_at_fork(after_in_child=forget_parent_process)
