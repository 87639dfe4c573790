# time.monotonic(), without the GIL. It is read three times a task, so it calls the system directly.

cdef extern from *:
    """
    #include <time.h>

    #ifdef __APPLE__
    #define FX_CLOCK CLOCK_UPTIME_RAW
    #else
    #define FX_CLOCK CLOCK_MONOTONIC
    #endif

    #ifdef CLOCK_MONOTONIC_COARSE
    #define FX_COARSE_CLOCK CLOCK_MONOTONIC_COARSE
    #else
    #define FX_COARSE_CLOCK FX_CLOCK
    #endif

    #define fx_monotonic() fx_read_clock(FX_CLOCK)
    #define fx_coarse_monotonic() fx_read_clock(FX_COARSE_CLOCK)

    static inline double fx_read_clock(clockid_t clock) {
        struct timespec now;
        clock_gettime(clock, &now);
        return now.tv_sec + now.tv_nsec * 1e-9;
    }
    """
    double monotonic "fx_monotonic" () noexcept nogil
    # It is several times quicker, and some milliseconds behind.
    double coarse_monotonic "fx_coarse_monotonic" () noexcept nogil
