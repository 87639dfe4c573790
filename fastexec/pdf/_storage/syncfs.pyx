"""The one system call that flushes many files at once, which `os` lacks."""

from cpython.exc cimport PyErr_SetFromErrno


cdef extern from "<unistd.h>" nogil:
    int syncfs(int descriptor)


def sync_filesystem(int descriptor):
    """Wait until everything written to the descriptor's filesystem is on its disk."""
    cdef int status
    with nogil:
        status = syncfs(descriptor)
    if status != 0:
        PyErr_SetFromErrno(OSError)
