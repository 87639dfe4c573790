"""Telling glibc to keep freed memory, since memory that is given back has to be faulted in again."""

cdef extern from *:
    """
    #ifdef __GLIBC__
    #include <malloc.h>
    #define fx_keep(block, total) (mallopt(M_MMAP_THRESHOLD, block), mallopt(M_TRIM_THRESHOLD, total))
    #else
    #define fx_keep(block, total) 0
    #endif
    """
    int fx_keep(int block, int total)


def keep_freed_memory():
    """Blocks of up to 32 MB, which is the most that glibc allows, and 64 MB in all."""
    fx_keep(32 << 20, 64 << 20)
