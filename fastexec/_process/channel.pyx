"""Pickled messages over a pair of pipes, with large buffers copied once.

A message is its length and then its bytes. A large one is not copied into the pipe: vmsplice()
maps the sender's pages there, and the receiver unpickles straight into the final objects.
The sender keeps those pages unchanged until the receiver has answered with one byte.
"""

cimport cython
from cpython.buffer cimport (
    PyBUF_ANY_CONTIGUOUS,
    PyBUF_WRITABLE,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from libc.errno cimport EAGAIN, EINTR, EPIPE, errno
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from posix cimport unistd

import os
import pickle

from fastexec._core.engine import threads_are_green
from fastexec._core.green import wait_for_descriptor

include "../_core/platform/monotonic.pyx"


cdef extern from "<sched.h>" nogil:
    int sched_yield()


cdef extern from "<poll.h>" nogil:
    const short POLLIN, POLLOUT
    struct pollfd:
        int fd
        short events
        short revents
    int poll(pollfd* descriptors, unsigned long count, int milliseconds)


cdef extern from * nogil:
    """
    #include <fcntl.h>
    #include <sys/mman.h>
    #include <sys/uio.h>
    #include <unistd.h>

    #ifdef __linux__
    static ssize_t splice_to_pipe(int pipe, const char* data, size_t length) {
        struct iovec pages = {(void*)data, length};
        ssize_t spliced = vmsplice(pipe, &pages, 1, SPLICE_F_NONBLOCK);
        /* Some memory cannot be spliced, and some sandboxes refuse the call. */
        return spliced >= 0 || errno == EAGAIN ? spliced : write(pipe, data, length);
    }
    #define widen_pipe(pipe, size) fcntl(pipe, F_SETPIPE_SZ, size)
    /* Fresh memory then costs a page fault for each 2 MB, where the system leaves that to us. */
    static void ask_for_huge_pages(char* data, size_t length) {
        size_t skipped = -(size_t)data % sysconf(_SC_PAGESIZE);
        if (length >= 4 << 20) madvise(data + skipped, length - skipped, MADV_HUGEPAGE);
    }
    #else
    #define splice_to_pipe write
    #define widen_pipe(pipe, size) 0
    #define ask_for_huge_pages(data, length)
    #endif
    """
    Py_ssize_t splice_to_pipe(int pipe, const char* data, size_t length)
    int widen_pipe(int pipe, int size)
    void ask_for_huge_pages(char* data, size_t length)


cdef enum:
    HEADER = 8
    SMALL = 65536 - HEADER  # up to here a message fits an empty pipe, and goes in one write
    WIDE_PIPE = 1 << 18

cdef double SPIN_SECONDS = 50e-6
cdef double WASTE_PER_EXCHANGE = 4e-6

cdef object loads = pickle.loads


class ChannelBroken(BaseException):
    """The other end is gone. It is a BaseException so that unpickled code cannot swallow it."""


@cython.final
cdef class Channel:
    """One end of a conversation in which the two ends take turns. It does not own its pipes."""

    cdef int incoming
    cdef int outgoing
    cdef object watch
    cdef int watch_milliseconds
    cdef bint widened
    cdef bint is_green
    cdef readonly bint broken
    cdef int64_t spins_to_skip
    # Holds a small message whole, in either direction, or the start of a large one
    cdef char[HEADER + SMALL] buffer
    cdef Py_ssize_t buffered
    cdef Py_ssize_t consumed
    cdef int64_t unread  # of the message that is being received

    def __cinit__(self, int incoming, int outgoing):
        os.set_blocking(outgoing, False)
        self.incoming = incoming
        self.outgoing = outgoing
        self.watch_milliseconds = -1

    def supervise(self, watch, double interval):
        """From now on, call `watch()` this often while waiting, and give up if it raises."""
        self.watch = watch
        self.is_green = threads_are_green()
        self.watch_milliseconds = <int>(interval * 1000)

    def exchange(self, parts):
        """Send these buffers, if any, as one message, and wait for the answer to begin."""
        cdef int64_t length = self.gather(parts)
        if length > SMALL:
            self.send_large(parts)
        with nogil:  # once, for the write and the wait
            if 0 < length <= SMALL:
                self.write_all(self.buffer, HEADER + length, False)
            if not self.spin() and self.watch_milliseconds < 0:
                self.wait_running_handlers()
            self.buffered = self.read_some(self.buffer, HEADER, HEADER + SMALL)
        memcpy(&self.unread, self.buffer, HEADER)
        self.consumed = HEADER

    def load(self):
        """Unpickle the answer. If that fails, the channel is still in step."""
        if self.unread <= SMALL:
            return loads(self.read(self.unread))
        try:
            return pickle.load(self)
        finally:
            if not self.broken:
                while self.unread > 0:
                    self.read(SMALL)
                with nogil:
                    self.write_all(b"!", 1, False)

    cdef int64_t gather(self, parts) except -1:
        """Put the header in the buffer, and the message too if it is small. Return its length."""
        cdef int64_t length = 0
        cdef Py_buffer view
        for part in parts:
            PyObject_GetBuffer(part, &view, PyBUF_ANY_CONTIGUOUS)
            if length + view.len <= SMALL:
                memcpy(self.buffer + HEADER + length, view.buf, view.len)
            length += view.len
            PyBuffer_Release(&view)
        memcpy(self.buffer, &length, HEADER)
        return length

    cdef int send_large(self, parts) except -1:
        cdef Py_buffer view
        if not self.widened:
            widen_pipe(self.outgoing, WIDE_PIPE)  # a refusal costs only speed
            self.widened = True
        with nogil:
            self.write_all(self.buffer, HEADER, False)
        for part in parts:
            PyObject_GetBuffer(part, &view, PyBUF_ANY_CONTIGUOUS)
            try:
                with nogil:
                    self.write_all(<const char*>view.buf, view.len, view.len > SMALL)
            finally:
                PyBuffer_Release(&view)
        with nogil:
            self.read_some(self.buffer, 1, 1)
        return 0

    # The file that pickle reads from

    cpdef bytes read(self, Py_ssize_t count):
        data = PyBytes_FromStringAndSize(NULL, min(count, self.unread))
        self.take(PyBytes_AS_STRING(data), count)
        return data

    def readinto(self, target):
        cdef Py_buffer view
        PyObject_GetBuffer(target, &view, PyBUF_WRITABLE)
        try:
            return self.take(<char*>view.buf, view.len)
        finally:
            PyBuffer_Release(&view)

    def readline(self):
        raise pickle.UnpicklingError("a message must use a binary pickle protocol")

    cdef Py_ssize_t take(self, char* target, Py_ssize_t count) except -1:
        count = min(count, self.unread)
        cdef Py_ssize_t at_hand = min(count, self.buffered - self.consumed)
        memcpy(target, self.buffer + self.consumed, at_hand)
        self.consumed += at_hand
        self.unread -= count
        if at_hand < count:
            with nogil:
                ask_for_huge_pages(target, count)
                self.read_some(target + at_hand, count - at_hand, count - at_hand)
        return count

    # The pipes

    cdef bint spin(self) noexcept nogil:
        """Poll briefly for the answer, since waking an idle core costs more than a tiny task.

        After a spin that fails, the next few are skipped, in proportion to the time that it lost.
        Return whether the answer was seen to come.
        """
        cdef pollfd wanted = pollfd(self.incoming, POLLIN, 0)
        cdef double spent = 0
        if self.spins_to_skip > 0:
            self.spins_to_skip -= 1
            return False
        cdef double began = monotonic()
        while spent < SPIN_SECONDS and poll(&wanted, 1, 0) == 0:
            sched_yield()
            spent = monotonic() - began
        if spent >= SPIN_SECONDS:
            self.spins_to_skip = <int64_t>(spent / WASTE_PER_EXCHANGE)
        return wanted.revents != 0

    cdef int wait_running_handlers(self) except -1 nogil:
        """An idle worker runs its signal handlers, such as an initializer's for SIGTERM."""
        cdef pollfd wanted = pollfd(self.incoming, POLLIN, 0)
        while True:
            with gil:
                PyErr_CheckSignals()
            if poll(&wanted, 1, -1) >= 0 or errno != EINTR:
                return 0

    cdef Py_ssize_t read_some(
        self, char* target, Py_ssize_t least, Py_ssize_t most
    ) except -1 nogil:
        cdef Py_ssize_t total = 0
        cdef Py_ssize_t count
        while total < least:
            if self.watch_milliseconds >= 0:
                self.wait_for(self.incoming, POLLIN)
            count = unistd.read(self.incoming, target + total, most - total)
            if count > 0:
                total += count
            elif count == 0 or errno != EINTR:
                self.give_up(EPIPE if count == 0 else errno)
        return total

    cdef int write_all(self, const char* data, Py_ssize_t length, bint splices) except -1 nogil:
        cdef Py_ssize_t count
        while length > 0:
            if splices:
                count = splice_to_pipe(self.outgoing, data, length)
            else:
                count = unistd.write(self.outgoing, data, length)
            if count >= 0:
                data += count
                length -= count
            elif errno == EAGAIN or errno == EINTR:
                self.wait_for(self.outgoing, POLLOUT)
            else:
                self.give_up(errno)
        return 0

    cdef int wait_for(self, int descriptor, short event) except -1 nogil:
        self.broken = True  # stays set if the wait raises
        while not is_ready(descriptor, event, self.watch_milliseconds, self.is_green):
            if self.watch_milliseconds >= 0:
                with gil:
                    self.watch()
        self.broken = False
        return 0

    cdef int give_up(self, int error) except -1 with gil:
        self.broken = True
        raise ChannelBroken(os.strerror(error))


cdef bint is_ready(int descriptor, short event, int milliseconds, bint is_green) except -1 nogil:
    cdef pollfd wanted = pollfd(descriptor, event, 0)
    if poll(&wanted, 1, 0 if is_green else milliseconds) > 0:
        return True
    if not is_green:
        return False
    with gil:
        wait_for_descriptor(descriptor, event == POLLOUT, milliseconds / 1000.0)
    return poll(&wanted, 1, 0) > 0


def wait_until_readable(int descriptor, double timeout):
    """Return False if the time is up first."""
    cdef bint is_green = threads_are_green()
    cdef bint is_readable
    with nogil:
        is_readable = is_ready(descriptor, POLLIN, <int>(timeout * 1000), is_green)
    return is_readable
