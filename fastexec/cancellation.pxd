# Polling a fastexec token from Cython, without the GIL. Nothing here needs linking.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t


cdef extern from *:
    """
    #define fastexec_peek(address) __atomic_load_n(address, __ATOMIC_ACQUIRE)
    """
    int64_t _peek "fastexec_peek" (const int64_t* address) noexcept nogil
    const int64_t* _peek_pointer "fastexec_peek" (int64_t* const* address) noexcept nogil


cdef struct CancelFlag:
    int64_t is_set
    # In a process worker, the parent cancels by writing `ticket` to the shared word `remote`.
    int64_t* remote
    int64_t ticket


cdef inline const CancelFlag* flag_of(token) except NULL:
    """The token's flag, valid for as long as the caller holds the token."""
    return <const CancelFlag*>PyCapsule_GetPointer(token._flag, b"fastexec.CancelFlag")


cdef inline bint is_cancelled(const CancelFlag* flag) noexcept nogil:
    # Read in this order, since `remote` is cleared only after a cancellation is copied to `is_set`.
    cdef const int64_t* remote = _peek_pointer(&flag.remote)
    return (remote != NULL and _peek(remote) == flag.ticket) or _peek(&flag.is_set) != 0
