# time.monotonic(), without the GIL. It is read three times a task, so it calls the system directly.

cdef extern from *:
    """
    #include <time.h>

    #ifdef __APPLE__
    #define FX_CLOCK CLOCK_UPTIME_RAW
    #else
    #define FX_CLOCK CLOCK_MONOTONIC
    #endif

    static inline double fx_monotonic(void) {
        struct timespec now;
        clock_gettime(FX_CLOCK, &now);
        return now.tv_sec + now.tv_nsec * 1e-9;
    }
    """
    double monotonic "fx_monotonic" () noexcept nogil
