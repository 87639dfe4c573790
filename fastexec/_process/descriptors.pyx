"""The parent's ends of its workers' pipes, which a forked child must not keep open.

Opening one and noting it down is a single step to fork(), which takes the same C lock. No Python
runs under that lock, so a signal handler cannot deadlock on it.
"""

from cpython.exc cimport PyErr_SetFromErrno
from libc cimport errno
from libc.stdlib cimport realloc
from posix cimport unistd


cdef extern from * nogil:
    """
    #include <fcntl.h>
    #include <pthread.h>
    #include <sys/socket.h>
    #include <unistd.h>

    #define open_pipe(ends) pipe2(ends, O_CLOEXEC)
    #define open_sockets(ends) socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)

    static pthread_mutex_t ends_mutex = PTHREAD_MUTEX_INITIALIZER;
    static void lock_ends(void) { pthread_mutex_lock(&ends_mutex); }
    static void unlock_ends(void) { pthread_mutex_unlock(&ends_mutex); }
    """
    int open_pipe(int* ends)
    int open_sockets(int* ends)
    void lock_ends() noexcept
    void unlock_ends() noexcept

    ctypedef void (*ForkHook)() noexcept nogil
    int pthread_atfork(ForkHook before, ForkHook in_parent, ForkHook in_child)


# Guarded by the lock
cdef int* our_ends = NULL
cdef Py_ssize_t end_count = 0


def pipe_to_child():
    """(our end, the child's)"""
    return open_ends(False, 1)


def pipe_from_child():
    """(our end, the child's)"""
    return open_ends(False, 0)


def socket_with_child():
    """(our end, the child's)"""
    return open_ends(True, 0)


cdef tuple open_ends(bint are_sockets, int ours):
    global our_ends, end_count
    cdef int[2] ends
    cdef int error = errno.ENOMEM
    lock_ends()
    cdef int* grown = <int*>realloc(our_ends, (end_count + 1) * sizeof(int))
    if grown != NULL:
        our_ends = grown
        error = errno.errno if (open_sockets(ends) if are_sockets else open_pipe(ends)) else 0
    if error == 0:
        our_ends[end_count] = ends[ours]
        end_count += 1
    unlock_ends()
    if error != 0:
        errno.errno = error
        PyErr_SetFromErrno(OSError)
    return ends[ours], ends[1 - ours]


def close_our_end(int descriptor):
    """In a forked child, where it is closed already, this does nothing."""
    global end_count
    cdef Py_ssize_t index
    lock_ends()
    for index in range(end_count):
        if our_ends[index] == descriptor:
            end_count -= 1
            our_ends[index] = our_ends[end_count]
            unistd.close(descriptor)
            break
    unlock_ends()


cdef void close_inherited_ends() noexcept nogil:
    global end_count
    while end_count > 0:
        end_count -= 1
        unistd.close(our_ends[end_count])
    unlock_ends()


pthread_atfork(lock_ends, unlock_ends, close_inherited_ends)
