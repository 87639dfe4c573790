"""The parent's ends of its workers' pipes, which a forked child must not keep open.

Opening one and noting it down is a single step to os.fork(), since this code never lets the
interpreter switch threads. A lock would do the same, but could deadlock a signal handler.
"""

from cpython.exc cimport PyErr_SetFromErrno
from posix cimport unistd

import os


cdef extern from * nogil:
    """
    #include <fcntl.h>
    #include <sys/socket.h>
    #include <unistd.h>

    #ifdef SOCK_CLOEXEC
    #define open_pipe(ends) pipe2(ends, O_CLOEXEC)
    #define open_sockets(ends) socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
    #else
    #define open_pipe(ends) pipe(ends)
    #define open_sockets(ends) socketpair(AF_UNIX, SOCK_STREAM, 0, ends)
    #endif
    """
    int open_pipe(int* ends)
    int open_sockets(int* ends)


cdef set private = set()


def pipe_to_child():
    """(our end, the child's)"""
    cdef int[2] ends
    return keep_first(open_pipe(ends), ends + 1, ends)


def pipe_from_child():
    """(our end, the child's)"""
    cdef int[2] ends
    return keep_first(open_pipe(ends), ends, ends + 1)


def socket_with_child():
    """(our end, the child's)"""
    cdef int[2] ends
    return keep_first(open_sockets(ends), ends, ends + 1)


cdef tuple keep_first(int status, int* ours, int* theirs):
    if status != 0:
        PyErr_SetFromErrno(OSError)
    private.add(ours[0])
    return ours[0], theirs[0]


def close_our_end(int descriptor):
    private.remove(descriptor)
    unistd.close(descriptor)


def close_inherited_ends():
    while private:
        unistd.close(private.pop())


os.register_at_fork(after_in_child=close_inherited_ends)
