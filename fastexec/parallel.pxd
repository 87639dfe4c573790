# Giving parallel_for() a Cython function and a pointer. Nothing here needs linking.

from cpython.pycapsule cimport PyCapsule_New

ctypedef int (*Kernel)(void* data, size_t start, size_t stop) noexcept nogil


cdef inline object kernel(Kernel function):
    """For `function`."""
    return PyCapsule_New(<void*>function, b"fastexec.Kernel", NULL)


cdef inline object pointer(void* data):
    """For `data`. The caller keeps that memory valid until the task is done."""
    return PyCapsule_New(data, b"fastexec.Data", NULL)
