# A histogram of times, with eight buckets to each doubling.

cdef enum:
    BUCKET_BITS = 49  # of a double that lie below its exponent and the top of its fraction
    FIRST_BUCKET = (1023 - 26) * 8  # 15 ns
    BUCKET_COUNT = 44 * 8  # up to three days


cdef union Bits:
    double seconds
    int64_t bits


cdef struct Durations:
    int64_t counts[BUCKET_COUNT]


cdef inline void count_duration(Durations* durations, double seconds) noexcept nogil:
    cdef Bits value
    value.seconds = seconds
    cdef int64_t bucket = (value.bits >> BUCKET_BITS) - FIRST_BUCKET
    durations.counts[min(max(bucket, 0), BUCKET_COUNT - 1)] += 1


cdef void add_durations(Durations* total, const Durations* more) noexcept nogil:
    cdef int bucket
    for bucket in range(BUCKET_COUNT):
        total.counts[bucket] += more.counts[bucket]


cdef double percentile_of(const Durations* durations, int percent) noexcept nogil:
    """The middle of its bucket, or 0 if nothing has been counted."""
    cdef int64_t total = 0
    cdef int64_t below = 0
    cdef int64_t bucket
    cdef Bits value
    for bucket in range(BUCKET_COUNT):
        total += durations.counts[bucket]
    for bucket in range(BUCKET_COUNT if total else 0):
        below += durations.counts[bucket]
        if below * 100 >= total * percent:
            value.bits = (2 * (bucket + FIRST_BUCKET) + 1) << (BUCKET_BITS - 1)
            return value.seconds
    return 0
