"""Group 4 fax data to and from packed bits, with the libtiff that Pillow has loaded.

PDFium and Pillow both use a byte for each pixel, which takes longer than the coding.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint32_t, uint64_t
from posix.dlfcn cimport RTLD_LAZY, dlopen, dlsym

import os

from PIL import _imaging


cdef extern from *:
    """
    #include <sys/syscall.h>
    #include <unistd.h>

    /* `os` lacks it in a Python built against an old C library, as conda's is. */
    #define fx_create_memory_file() syscall(SYS_memfd_create, "fax", 1 /* MFD_CLOEXEC */)
    """
    int fx_create_memory_file()

ctypedef int (*Handler)(void* tiff, void* context, const char*, const char*, void*) noexcept nogil

cdef void* (*new_options)() noexcept nogil
cdef void (*free_options)(void* options) noexcept nogil
cdef void (*on_error)(void* options, Handler handler, void* context) noexcept nogil
cdef void (*on_warning)(void* options, Handler handler, void* context) noexcept nogil
cdef void* (*open_tiff)(int descriptor, const char* name, const char* mode, void*) noexcept nogil
cdef Py_ssize_t (*read_strip)(void* tiff, uint32_t strip, void* data, Py_ssize_t) noexcept nogil
cdef int (*set_field)(void* tiff, uint32_t tag, ...) noexcept nogil
cdef Py_ssize_t (*write_strip)(void* tiff, uint32_t strip, void* data, Py_ssize_t) noexcept nogil
cdef uint64_t (*strip_size)(void* tiff, uint32_t strip) noexcept nogil
cdef void (*free_tiff)(void* tiff) noexcept nogil

cdef enum:
    TIFF_HEADER_SIZE = 8
    WIDTH = 256
    HEIGHT = 257
    COMPRESSION = 259
    GROUP_4 = 4

# A library's handle also finds the symbols of those that it depends on.
cdef void* library = dlopen(os.fsencode(_imaging.__file__), RTLD_LAZY)


cdef bint bind(void* pointer, const char* name) noexcept:
    (<void**>pointer)[0] = dlsym(library, name)
    return (<void**>pointer)[0] != NULL


is_available = (
    bind(&new_options, "TIFFOpenOptionsAlloc")
    and bind(&free_options, "TIFFOpenOptionsFree")
    and bind(&on_error, "TIFFOpenOptionsSetErrorHandlerExtR")
    and bind(&on_warning, "TIFFOpenOptionsSetWarningHandlerExtR")
    and bind(&open_tiff, "TIFFFdOpenExt")
    and bind(&read_strip, "TIFFReadEncodedStrip")
    and bind(&set_field, "TIFFSetField")
    and bind(&write_strip, "TIFFWriteEncodedStrip")
    and bind(&strip_size, "TIFFGetStrileByteCount")
    and bind(&free_tiff, "TIFFCleanup")
)


cdef int count_complaint(
    void* tiff, void* count, const char* module, const char* message, void* arguments
) noexcept nogil:
    (<int*>count)[0] += 1
    return True  # or it would be printed


def read_only_strip(list parts, Py_ssize_t size):
    """The pixels of a one-strip TIFF file in parts, or None if libtiff has any complaint."""
    cdef int descriptor = fx_create_memory_file() if is_available else -1
    if descriptor < 0:
        return None
    try:
        os.pwrite(descriptor, b"".join(parts), 0)
        return read_strip_from(descriptor, size)
    finally:
        os.close(descriptor)


cdef object read_strip_from(int descriptor, Py_ssize_t size):
    bits = PyBytes_FromStringAndSize(NULL, size)
    cdef char* data = PyBytes_AS_STRING(bits)
    cdef int complaints = 0
    cdef void* options = new_options()
    if options == NULL:
        raise MemoryError()
    with nogil:
        on_error(options, count_complaint, &complaints)
        on_warning(options, count_complaint, &complaints)
        tiff = open_tiff(descriptor, "fax", "r", options)
        if tiff == NULL or read_strip(tiff, 0, data, size) != size:
            complaints += 1
        if tiff != NULL:
            free_tiff(tiff)
        free_options(options)
    return None if complaints else bits


def encode_group_4(unsigned char[::1] bits, uint32_t width, uint32_t height):
    """One strip, from rows in which a set bit is black. None if libtiff cannot be called."""
    cdef int descriptor = fx_create_memory_file() if is_available else -1
    cdef unsigned char* data = &bits[0]
    cdef Py_ssize_t length = len(bits)
    cdef Py_ssize_t size = -1
    if descriptor < 0:
        return None
    with nogil:
        tiff = open_tiff(descriptor, "fax", "w", NULL)
        if tiff != NULL:
            set_field(tiff, WIDTH, width)
            set_field(tiff, HEIGHT, height)
            set_field(tiff, COMPRESSION, <int>GROUP_4)
            if write_strip(tiff, 0, data, length) == length:
                size = strip_size(tiff, 0)
            free_tiff(tiff)
    try:
        return None if size < 0 else os.pread(descriptor, size, TIFF_HEADER_SIZE)
    finally:
        os.close(descriptor)
