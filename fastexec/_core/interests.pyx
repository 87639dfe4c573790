# Waiting for descriptors, on the thread that also serves every deadline.
#
# No Python runs under the lock (invariant 1), so a signal handler may start or cancel I/O
# whatever it has interrupted.
#
# Interface:
#   forget_parents_interests

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc cimport errno
from libc.string cimport memset
from posix cimport unistd

import os


cdef extern from "<sys/epoll.h>" nogil:
    const int EPOLL_CLOEXEC, EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL
    const unsigned int EPOLLIN, EPOLLOUT, EPOLLERR, EPOLLHUP, EPOLLONESHOT
    ctypedef union epoll_data_t:
        int fd
    struct epoll_event:
        unsigned int events
        epoll_data_t data
    int epoll_create1(int flags)
    int epoll_ctl(int epoll, int operation, int descriptor, epoll_event* event)
    int epoll_wait(int epoll, epoll_event* events, int count, int milliseconds)

cdef enum:
    INTEREST_BUCKETS = 4096
    EVENT_BATCH = 256  # at a time, so that deadlines are not kept waiting


cdef struct InterestNode:
    InterestNode* next
    int descriptor
    unsigned int events  # 0 once its descriptor has been closed, and the number reused
    # While it is armed, the table holds a reference to each of these
    PyObject* interest
    PyObject* callback


cdef struct Poller:
    Mutex* mutex  # guards the rest
    int epoll  # -1 until it is needed
    InterestNode* table[INTEREST_BUCKETS]  # the armed ones, by descriptor


cdef Poller poller
poller.mutex = next_mutex()
poller.epoll = -1


@cython.final
cdef class Interest:
    """A callback for when a descriptor is ready. The clock's thread runs it, so keep it brief."""

    cdef unsigned int event
    cdef int generation
    # Guarded by the poller's lock
    cdef InterestNode node
    cdef bint is_closed

    def __cinit__(self, int descriptor, bint writes):
        self.event = EPOLLOUT if writes else EPOLLIN
        self.generation = process_generation
        self.node.descriptor = descriptor
        self.node.interest = <PyObject*>self

    def arm(self, callback):
        """Call `callback()` once when it is ready. Do nothing if this is armed or closed."""
        cdef int error = 0
        open_poller()
        lock(poller.mutex)
        cdef InterestNode** link = link_to_locked(&self.node)
        if link[0] == NULL and not self.is_closed and self.generation == process_generation:
            error = register_locked(self.node.descriptor, self.event)
            if error == 0:
                Py_INCREF(self)
                Py_INCREF(callback)
                self.node.callback = <PyObject*>callback
                self.node.events = self.event
                self.node.next = NULL
                link[0] = &self.node
        unlock(poller.mutex)
        if error == errno.EPERM:  # a regular file or the like, which is always ready
            clock.call_soon(callback)
        elif error != 0:
            raise OSError(error, os.strerror(error))

    def disarm(self):
        """Cancel the callback. It may still run, if the clock's thread has already taken it."""
        cdef PyObject* callback = NULL
        lock(poller.mutex)
        cdef InterestNode** link = link_to_locked(&self.node)
        if link[0] != NULL:
            link[0] = self.node.next
            callback = self.node.callback
            reregister_locked(self.node.descriptor)
        unlock(poller.mutex)
        if callback != NULL:
            Py_XDECREF(callback)
            Py_XDECREF(self.node.interest)

    def close(self):
        """Disarm it for good. Its descriptor may then be closed."""
        lock(poller.mutex)
        self.is_closed = True
        unlock(poller.mutex)
        self.disarm()


cdef int open_poller() except -1:
    clock.start_thread()
    if poller.epoll >= 0:
        return 0
    cdef int epoll = checked_call(epoll_create1(EPOLL_CLOEXEC))
    cdef int[2] wake_pipe
    if open_nonblocking_pipe(wake_pipe) != 0:
        unistd.close(epoll)
        checked_call(-1)
    lock(poller.mutex)
    cdef bint is_first = poller.epoll < 0
    if is_first:
        poller.epoll = epoll
    unlock(poller.mutex)
    if is_first:
        clock.attach(epoll, wake_pipe)
    else:
        for descriptor in (epoll, wake_pipe[0], wake_pipe[1]):
            unistd.close(descriptor)
    return 0


cdef inline InterestNode** bucket_of(int descriptor) noexcept nogil:
    return &poller.table[descriptor % INTEREST_BUCKETS]


cdef InterestNode** link_to_locked(InterestNode* node) noexcept nogil:
    """The link that leads to the node or, if it is not armed, the NULL that ends its bucket."""
    cdef InterestNode** link = bucket_of(node.descriptor)
    while link[0] != NULL and link[0] != node:
        link = &link[0].next
    return link


cdef unsigned int wanted_events_locked(int descriptor) noexcept nogil:
    cdef InterestNode* node = bucket_of(descriptor)[0]
    cdef unsigned int events = 0
    while node != NULL:
        if node.descriptor == descriptor:
            events |= node.events
        node = node.next
    return events


cdef int control_locked(int operation, int descriptor, unsigned int events) noexcept nogil:
    """Return 0 or an errno."""
    cdef epoll_event wanted
    memset(&wanted, 0, sizeof(wanted))
    # One shot, because a descriptor that is closed while a duplicate stays open can never be
    # unregistered, and would be reported for ever.
    wanted.events = events | EPOLLONESHOT
    wanted.data.fd = descriptor
    return 0 if epoll_ctl(poller.epoll, operation, descriptor, &wanted) == 0 else errno.errno


cdef int register_locked(int descriptor, unsigned int event) noexcept nogil:
    cdef InterestNode* node = bucket_of(descriptor)[0]
    cdef int error = control_locked(EPOLL_CTL_ADD, descriptor, event)
    if error == errno.EEXIST:
        return control_locked(EPOLL_CTL_MOD, descriptor, event | wanted_events_locked(descriptor))
    while error == 0 and node != NULL:  # any others were for a closed descriptor of this number
        if node.descriptor == descriptor:
            node.events = 0
        node = node.next
    return error


cdef void reregister_locked(int descriptor) noexcept nogil:
    """Update what epoll waits for. An error is ignored: it means that the descriptor is closed."""
    cdef unsigned int events = wanted_events_locked(descriptor)
    control_locked(EPOLL_CTL_MOD if events else EPOLL_CTL_DEL, descriptor, events)


cdef int take_ready_locked(InterestNode* ready) noexcept nogil:
    """Disarm up to a batch of those that are ready, copy them out, and return how many."""
    cdef epoll_event[EVENT_BATCH] events
    cdef InterestNode** link
    cdef unsigned int happened
    cdef int index, descriptor
    cdef int count = 0
    # Polled under the lock, or an event might be for an earlier descriptor of that number.
    for index in range(epoll_wait(poller.epoll, events, EVENT_BATCH, 0)):
        descriptor, happened = events[index].data.fd, events[index].events
        if happened & (EPOLLERR | EPOLLHUP):
            happened = EPOLLIN | EPOLLOUT
        link = bucket_of(descriptor)
        while link[0] != NULL and count < EVENT_BATCH:
            if link[0].descriptor == descriptor and link[0].events & happened:
                ready[count] = link[0][0]
                count += 1
                link[0] = link[0].next
            else:
                link = &link[0].next
        reregister_locked(descriptor)
    return count


cdef int call_ready_interests() except -1:
    cdef InterestNode[EVENT_BATCH] ready
    cdef int index
    lock(poller.mutex)
    cdef int count = take_ready_locked(ready)
    unlock(poller.mutex)
    for index in range(count):
        Py_XDECREF(ready[index].interest)
        clock.call(adopt(ready[index].callback))
    return 0


cdef void forget_parents_interests() noexcept:
    if poller.epoll >= 0:
        unistd.close(poller.epoll)
        poller.epoll = -1
        memset(poller.table, 0, sizeof(poller.table))


clock.on_epoll_ready = call_ready_interests
