"""Ending a worker process, and what it has started, without any help from Python."""

from libc.signal cimport SIGKILL
from libc.stdio cimport FILE, fclose, fopen, fread, snprintf, sscanf
from libc.stdlib cimport atoi
from libc.string cimport strrchr
from posix.signal cimport kill
from posix.unistd cimport getpgid, getpgrp, getpid


cdef extern from "<dirent.h>" nogil:
    ctypedef struct DIR:
        pass
    struct dirent:
        char* d_name
    DIR* opendir(const char* path)
    dirent* readdir(DIR* folder)
    int closedir(DIR* folder)


cdef extern from "<poll.h>" nogil:
    const short POLLHUP
    struct pollfd:
        int fd
        short events
        short revents
    int poll(pollfd* descriptors, unsigned long count, int milliseconds)


cdef extern from "pythread.h":
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)


def die_when_closed(int descriptor):
    """Kill this worker once the socket's other end closes, whoever holds the GIL.

    The kernel's parent-death signal would not do: it follows the thread that started the child.
    """
    if <long>PyThread_start_new_thread(wait_and_die, <void*><Py_ssize_t>descriptor) == -1:
        raise RuntimeError("can't start new thread")


cdef void wait_and_die(void* descriptor) noexcept nogil:
    cdef pollfd socket = pollfd(<int><Py_ssize_t>descriptor, POLLHUP, 0)
    while poll(&socket, 1, -1) <= 0:
        pass
    if getpgrp() == getpid():
        kill(0, SIGKILL)
    kill_with_descendants(getpid())


cpdef void kill_with_descendants(int ancestor) noexcept nogil:
    """Kill a process and those of its descendants that are in this process's group."""
    cdef DIR* processes = opendir("/proc")
    cdef dirent* entry
    cdef int pid
    if processes != NULL:
        while (entry := readdir(processes)) != NULL:
            pid = atoi(entry.d_name)
            if pid > 0 and getpgid(pid) == getpgrp() and parent_of(pid) == ancestor:
                kill_with_descendants(pid)
        closedir(processes)
    kill(ancestor, SIGKILL)


cdef int parent_of(int pid) noexcept nogil:
    cdef char[256] text
    cdef int parent = 0
    snprintf(text, sizeof(text), "/proc/%d/stat", pid)
    cdef FILE* status = fopen(text, "re")
    if status == NULL:
        return 0
    text[fread(text, 1, sizeof(text) - 1, status)] = 0
    fclose(status)
    cdef char* after_name = strrchr(text, c")")  # the name may hold any character
    if after_name != NULL:
        sscanf(after_name, ") %*c %d", &parent)
    return parent
