# Linux calls that `os` lacks in a Python built against an old C library, as conda's is.

cdef extern from * nogil:
    """
    #include <errno.h>
    #include <sys/syscall.h>
    #include <sys/uio.h>
    #include <unistd.h>

    static ssize_t fx_transfer_now(int descriptor, void* data, size_t length, int writes) {
    #ifdef RWF_NOWAIT
        struct iovec buffer = {data, length};
        return (writes ? pwritev2 : preadv2)(descriptor, &buffer, 1, -1, RWF_NOWAIT);
    #else
        return errno = EOPNOTSUPP, -1;
    #endif
    }

    #ifdef __linux__
    #define fx_pidfd_open(pid) syscall(434, pid, 0)  /* old headers lack its name */
    #define fx_memfd_create(name) syscall(SYS_memfd_create, name, 1 /* MFD_CLOEXEC */)
    #else
    #define fx_pidfd_open(pid) (errno = ENOSYS, -1)
    #define fx_memfd_create(name) (errno = ENOSYS, -1)
    #endif
    """
    Py_ssize_t fx_transfer_now(int descriptor, void* data, size_t length, bint writes)
    long fx_pidfd_open(int pid)
    long fx_memfd_create(const char* name)


cdef Py_ssize_t checked_call(Py_ssize_t result) except -1:
    if result < 0:
        PyErr_SetFromErrno(OSError)
    return result


def transfer_now(int descriptor, buffer, bint writes):
    """Read into or write from a buffer without blocking, whatever the descriptor's mode."""
    cdef Py_buffer view
    cdef Py_ssize_t count
    PyObject_GetBuffer(buffer, &view, PyBUF_SIMPLE if writes else PyBUF_WRITABLE)
    try:
        with nogil:
            count = fx_transfer_now(descriptor, view.buf, view.len, writes)
        return checked_call(count)
    finally:
        PyBuffer_Release(&view)


def pidfd_open(int pid):
    return checked_call(fx_pidfd_open(pid))


def memfd_create(bytes name):
    return checked_call(fx_memfd_create(name))
