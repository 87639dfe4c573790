"""Telling glibc to keep freed memory, which would otherwise have to be faulted in again."""

cdef extern from *:
    """
    #ifdef __GLIBC__
    #include <malloc.h>
    #define fx_keep(one, all) (mallopt(M_MMAP_THRESHOLD, one), mallopt(M_TRIM_THRESHOLD, all))
    #else
    #define fx_keep(one, all) 0
    #endif
    """
    int fx_keep(int block, int total)


def keep_freed_memory():
    """Blocks of up to 32 MB, which is the most that glibc allows, and 64 MB in all."""
    fx_keep(32 << 20, 64 << 20)
