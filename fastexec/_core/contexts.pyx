# Each native body runs in its own copy of the submitter's contextvars context.
#
# A queued task holds only a snapshot to copy from, and tasks with the same variables share one.
# Otherwise a burst would be half contexts, each of which the collector has to visit.

cdef extern from *:
    """
    static int fx_note_referent(PyObject* referent, void* noted) {
        *(PyObject**)noted = referent;
        return 0;
    }

    /* A context that is not entered refers to one thing: its immutable table of variables. */
    static PyObject* fx_variables_of(PyObject* context) {
        PyObject* variables = NULL;
        Py_TYPE(context)->tp_traverse(context, fx_note_referent, &variables);
        return variables;
    }
    """
    PyObject* variables_of "fx_variables_of" (context) noexcept


cdef inline object snapshot_context(Scheduler scheduler):
    snapshot = PyContext_CopyCurrent()
    if FREE_THREADED:  # where submitters would race on the shared one
        return snapshot
    shared = scheduler.shared_snapshot
    if shared is not None and variables_of(shared) == variables_of(snapshot) != NULL:
        return shared
    scheduler.shared_snapshot = snapshot
    return snapshot
