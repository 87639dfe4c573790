"""Pickled messages over a pair of pipes, with large buffers copied once.

A message is its length and then its bytes. A large one is not copied into the pipe: the pipe
borrows the sender's pages, and the receiver unpickles straight from it into the final objects.
The sender keeps those pages unchanged until the receiver has answered with one byte.
"""

cimport cython
from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBUF_WRITABLE
from cpython.buffer cimport PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.errno cimport EAGAIN, EINTR, EPIPE, errno
from libc.signal cimport SIGKILL
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from posix cimport unistd
from posix.signal cimport kill

import os
import pickle


cdef extern from "<poll.h>" nogil:
    const short POLLIN, POLLOUT, POLLHUP
    struct pollfd:
        int fd
        short events
        short revents
    int poll(pollfd* descriptors, unsigned long count, int milliseconds)


cdef extern from * nogil:
    """
    #include <fcntl.h>
    #include <sys/uio.h>
    #include <unistd.h>

    #ifdef __linux__
    static ssize_t lend_to_pipe(int pipe, const char* data, size_t length) {
        struct iovec pages = {(void*)data, length};
        ssize_t lent = vmsplice(pipe, &pages, 1, SPLICE_F_NONBLOCK);
        /* Some memory cannot be lent, and some sandboxes refuse the call. */
        return lent >= 0 || errno == EAGAIN ? lent : write(pipe, data, length);
    }
    #define widen_pipe(pipe, size) fcntl(pipe, F_SETPIPE_SZ, size)
    #else
    #define lend_to_pipe write
    #define widen_pipe(pipe, size) 0
    #endif
    """
    Py_ssize_t lend_to_pipe(int pipe, const char* data, size_t length)
    int widen_pipe(int pipe, int size)


cdef extern from "pythread.h":
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)


cdef enum:
    HEADER = 8
    SMALL = 65536 - HEADER  # up to here a message fits an empty pipe, and goes in one write
    WIDE_PIPE = 1 << 18


class ChannelBroken(BaseException):
    """The other end is gone. No handler in code that is being unpickled may swallow this."""


@cython.final
cdef class Channel:
    """One end of a conversation in which the two ends take turns. It does not own its pipes.

    While it waits, it calls `watch()` every `watch_interval` seconds, and gives up if that raises.
    """

    cdef int incoming
    cdef int outgoing
    cdef object watch
    cdef int watch_milliseconds
    cdef bint widened
    cdef bint broken
    cdef char[HEADER + SMALL] staging
    cdef int64_t unread  # of the message that is being received

    def __cinit__(self, int incoming, int outgoing, watch=None, double watch_interval=0):
        os.set_blocking(incoming, watch is None)
        os.set_blocking(outgoing, False)
        self.incoming = incoming
        self.outgoing = outgoing
        self.watch = watch
        self.watch_milliseconds = -1 if watch is None else <int>(watch_interval * 1000)

    def send(self, parts):
        """Send these buffers as one message."""
        cdef int64_t length = 0
        cdef Py_buffer view
        for part in parts:
            PyObject_GetBuffer(part, &view, PyBUF_ANY_CONTIGUOUS)
            if length + view.len <= SMALL:
                memcpy(self.staging + HEADER + length, view.buf, view.len)
            length += view.len
            PyBuffer_Release(&view)
        memcpy(self.staging, &length, HEADER)
        if length <= SMALL:
            self.write_all(self.staging, HEADER + length, False)
        else:
            self.send_large(parts)

    cpdef wait(self):
        """Block until a message has begun to arrive."""
        if self.unread == 0:
            self.read_all(<char*>&self.unread, HEADER)

    def receive(self):
        """The next message, unpickled. If unpickling fails, the channel is still in step."""
        self.wait()
        if self.unread > SMALL:
            return self.receive_large()
        return pickle.loads(self.read(self.unread))

    cdef int send_large(self, parts) except -1:
        cdef Py_buffer view
        if not self.widened:
            widen_pipe(self.outgoing, WIDE_PIPE)  # a refusal costs only speed
            self.widened = True
        self.write_all(self.staging, HEADER, False)
        for part in parts:
            PyObject_GetBuffer(part, &view, PyBUF_ANY_CONTIGUOUS)
            try:
                self.write_all(<const char*>view.buf, view.len, view.len > SMALL)
            finally:
                PyBuffer_Release(&view)
        self.read_all(self.staging, 1)
        return 0

    cdef object receive_large(self):
        try:
            return pickle.load(self)
        finally:
            if not self.broken:
                while self.unread > 0:
                    self.take(self.staging, SMALL)
                self.write_all(b"!", 1, False)

    # The file that pickle reads a large message from

    def read(self, Py_ssize_t count):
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
        self.unread -= count
        return self.read_all(target, count)

    # The pipes

    cdef Py_ssize_t read_all(self, char* target, Py_ssize_t length) except -1:
        cdef Py_ssize_t total = 0
        cdef Py_ssize_t count
        cdef int error
        while total < length:
            with nogil:
                count = unistd.read(self.incoming, target + total, length - total)
                error = errno
            if count > 0:
                total += count
            else:
                self.recover(EPIPE if count == 0 else error, self.incoming, POLLIN)
        return total

    cdef int write_all(self, const char* data, Py_ssize_t length, bint lend) except -1:
        cdef Py_ssize_t count
        cdef int error
        while length > 0:
            with nogil:
                if lend:
                    count = lend_to_pipe(self.outgoing, data, length)
                else:
                    count = unistd.write(self.outgoing, data, length)
                error = errno
            if count >= 0:
                data += count
                length -= count
            else:
                self.recover(error, self.outgoing, POLLOUT)
        return 0

    cdef int recover(self, int error, int descriptor, short event) except -1:
        """After a read or write that moved nothing: wait until another might, or raise."""
        cdef pollfd wanted = pollfd(descriptor, event, 0)
        cdef int ready = 0
        self.broken = True
        if error != EAGAIN and error != EINTR:
            raise ChannelBroken(os.strerror(error))
        while ready <= 0:
            with nogil:
                ready = poll(&wanted, 1, self.watch_milliseconds)
            if ready <= 0 and self.watch is not None:
                self.watch()
        self.broken = False
        return 0


cdef void watch_lifeline(void* descriptor) noexcept nogil:
    cdef pollfd lifeline = pollfd(<int><Py_ssize_t>descriptor, POLLHUP, 0)
    while poll(&lifeline, 1, -1) <= 0:
        pass
    kill(0, SIGKILL)


def die_when_closed(int descriptor):
    """Kill this process group once the socket's other end closes, whoever holds the GIL.

    The kernel's parent-death signal would not do: it follows the thread that started the child.
    """
    if <long>PyThread_start_new_thread(watch_lifeline, <void*><Py_ssize_t>descriptor) == -1:
        raise RuntimeError("can't start new thread")
