# Checking what callers pass, and turning it into C values.
#
# Interface:
#   PRIORITIES, DISPATCHES, STATES, REASONS, NORMAL_PRIORITY, WORKER_DISPATCH, NO_WAIT, PARTIAL,
#     ON_WORKER, ON_MAIN_SYNCHRONIZED, BY_USER, BY_TIMEOUT, BY_SHUTDOWN, member_index,
#     check_function, checked_result, checked_message, checked_count, as_seconds, checked_seconds,
#     deadline_after, checked_deadline

from cpython.object cimport PyObject
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t

import functools
import operator

from fastexec._core.values import CancelReason, Dispatch, Priority, TaskState


cdef extern from "Python.h":
    bint PyFunction_Check(object)
    bint PyMethod_Check(object)
    bint PyCoro_CheckExact(object)
    bint PyAsyncGen_CheckExact(object)


cdef tuple PRIORITIES = tuple(Priority)
cdef tuple DISPATCHES = tuple(Dispatch)
cdef tuple STATES = tuple(TaskState)
cdef tuple REASONS = tuple(CancelReason)

cdef object NORMAL_PRIORITY = Priority.NORMAL
cdef object WORKER_DISPATCH = Dispatch.WORKER
cdef object NO_WAIT = 0
cdef object PARTIAL = functools.partial

cdef str ASYNC_ADVICE = "nothing here awaits it. Call it through asyncio.run() in a plain function"

cdef enum:  # Dispatch's values
    ON_WORKER
    ON_MAIN_QUEUED
    ON_MAIN_SYNCHRONIZED

cdef enum:  # CancelReason's values
    BY_USER
    BY_TIMEOUT
    BY_SHUTDOWN


cdef inline int member_index(tuple members, value, str name) except -1:
    cdef int index
    for index in range(len(members)):
        if <PyObject*>members[index] == <PyObject*>value:
            return index
    # A plain int is accepted where the members are ints, as priorities are.
    if type(value) is int and value in members:
        return value
    raise ValueError(f"{name} must be a {type(members[0]).__name__}, not {value!r}")


cpdef inline int check_function(value, str name) except -1:
    """Raise TypeError unless calling `value` runs it, as calling an `async def` does not."""
    if PyFunction_Check(value) and not is_async(value):
        return 0
    return check_any_callable(value, name)


cdef int check_any_callable(value, str name) except -1:
    if not callable(value):
        raise TypeError(f"{name} must be callable, not {type(value).__name__}")
    while PyMethod_Check(value) or type(value) is PARTIAL:
        value = value.__func__ if PyMethod_Check(value) else value.func
    if PyFunction_Check(value) and is_async(value):
        raise TypeError(f"{name} is the async function {value.__qualname__}, and {ASYNC_ADVICE}")
    return 0


cdef inline object checked_result(result):
    """A native body's result. Raises TypeError for a coroutine, which would never be run."""
    if PyCoro_CheckExact(result):
        result.close()
    elif not PyAsyncGen_CheckExact(result):
        return result
    raise TypeError(f"the task returned a call of async {result.__qualname__}, and {ASYNC_ADVICE}")


cdef str checked_message(message):
    if not isinstance(message, str):
        raise TypeError(f"message must be a str, not {type(message).__name__}")
    return str.__str__(message)  # an exact str, which cannot be part of a cycle


cpdef int64_t checked_count(value, str name, int64_t minimum) except -1:
    """`value`, if it is a whole number of at least `minimum`."""
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if count < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {count}")
    return min(count, 1 << 60)  # beyond any real count, and safe to add to


cdef double as_seconds(value, str name) except? -1:
    cdef double seconds
    if value is None:
        return INFINITY
    try:
        seconds = value
    except TypeError:
        raise TypeError(f"{name} must be seconds or None, not {type(value).__name__}") from None
    if isnan(seconds):
        raise ValueError(f"{name} must not be NaN")
    return seconds


cpdef double checked_seconds(value, str name) except -1:
    """`value` as a duration, with None as infinity."""
    cdef double seconds = as_seconds(value, name)
    if seconds < 0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return seconds


cpdef double deadline_after(timeout) except? -1:
    """When a timeout ends. As in concurrent.futures, a negative one has already ended."""
    return INFINITY if timeout is None else monotonic() + as_seconds(timeout, "timeout")


cpdef double seconds_left(double deadline) noexcept:
    """Seconds until a deadline, on our own clock, which freezegun and the like do not replace."""
    return deadline - monotonic()


cdef double checked_deadline(timeout) except? -1:
    return monotonic() + checked_seconds(timeout, "timeout")
