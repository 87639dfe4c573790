# The uses of CPython's private parts that have to be compiled. fastexec/_compat.py has the rest.

cdef extern from "Python.h":
    """
    #define fx_is_async(function) (((PyCodeObject*)PyFunction_GET_CODE(function))->co_flags \\
        & (CO_COROUTINE | CO_ASYNC_GENERATOR))

    #define fx_has_weakrefs(object) \\
        (*(PyObject**)((char*)(object) + Py_TYPE(object)->tp_weaklistoffset) != NULL)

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
    bint is_async "fx_is_async" (function)
    bint has_weakrefs "fx_has_weakrefs" (object) noexcept
    # It reads the interpreter's cache of class attributes. getattr() would add 5% to a submit.
    PyObject* class_member "_PyType_Lookup" (type cls, str name) noexcept


# What a standard Future's `_state` is, for each TaskState.
cdef tuple FUTURE_STATES = ("PENDING", "RUNNING", "FINISHED", "FINISHED", "CANCELLED_AND_NOTIFIED")


# The private protocol of concurrent.futures.wait(), for tasks and standard futures alike. A waiter
# gets one call of add_result, add_exception or add_cancelled. These are compiled so that no signal
# handler runs while they hold a future's condition. The handler might wait for a worker that needs
# the same condition.

cpdef bint is_announced(future) except -1:
    """A cancelled standard future counts only once its executor has noticed."""
    return future._state in ("FINISHED", "CANCELLED_AND_NOTIFIED")


def add_waiter(future, waiter):
    """Return False, and add nothing, if the future is already done."""
    with future._condition:
        if is_announced(future):
            return False
        future._waiters.append(waiter)
        return True


def remove_waiter(future, waiter):
    with future._condition:
        future._waiters.remove(waiter)
