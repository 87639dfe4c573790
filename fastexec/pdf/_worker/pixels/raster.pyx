"""The pixels that a page is drawn on, and the scaling of images onto them."""

cimport cython
from libc.math cimport ceil, floor
from libc.stdint cimport uint8_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memmove, memset


# The compiler vectorises the loops in the included files. Where it can, it builds each one for
# several instruction sets, and the loader picks the best that the CPU has.
cdef extern from *:
    """
    #include <stdint.h>

    #if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
    #define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
    #elif defined(__x86_64__) && defined(__GLIBC__)
    #define VECTORISED __attribute__((target_clones("avx2", "default")))
    #else
    #define VECTORISED
    #endif

    #if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
    #error "a BGRA pixel is read as a little-endian word"
    #endif
    """

include "rows.pyx"
include "canvas.pyx"
include "scaling.pyx"
