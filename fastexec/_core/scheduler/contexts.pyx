# Each native body runs in its own copy of the submitter's contextvars context.
#
# A queued task holds only a snapshot to copy from, and tasks with the same variables share one.
# Otherwise a burst would be half contexts, each of which the collector has to visit.

cdef inline object snapshot_context(Scheduler scheduler):
    snapshot = PyContext_CopyCurrent()
    if FREE_THREADED:  # without the GIL, submitters would race on the shared snapshot
        return snapshot
    shared = scheduler.shared_snapshot
    if shared is not None and variables_of(shared) == variables_of(snapshot) != NULL:
        return shared
    scheduler.shared_snapshot = snapshot
    return snapshot
