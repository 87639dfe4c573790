# Scaling an opaque image onto the canvas, with PDFium's filters. Part of raster.pyx.

cdef extern from *:
    """
    typedef uint32_t fx_quad __attribute__((vector_size(16), aligned(4), may_alias));

    VECTORISED static void blend_rows(uint32_t*, const uint8_t*, uint32_t, Py_ssize_t, int);
    VECTORISED static void blend_columns(const uint32_t*, int, const void*, uint32_t*);
    VECTORISED static void make_pixels(const uint32_t*, int, uint32_t*, Py_ssize_t, Py_ssize_t);
    """
    ctypedef uint32_t Quad "fx_quad"  # a pixel's four channels, worked on as one number

cdef enum:
    WEIGHT_BITS = 12  # two weights and a sample fill 32 bits
    WHOLE = 1 << WEIGHT_BITS


cdef struct Taps:
    # For each of `count` output pixels: its first input pixel, and `span` weights from there
    Py_ssize_t count
    Py_ssize_t span
    Py_ssize_t* firsts
    uint32_t* weights


@cython.final
cdef class Axis:
    """How a row or column of `source` pixels maps onto the canvas.

    It goes from `whole[0]` to `whole[1]`, which may be backwards, and shows where `visible`.
    """

    cdef Taps taps
    cdef Py_ssize_t source
    cdef Py_ssize_t start
    cdef Py_ssize_t end

    def __cinit__(self, Py_ssize_t source, whole, visible):
        cdef Py_ssize_t origin = whole[0]
        cdef Py_ssize_t length = abs(whole[1] - origin)
        cdef Py_ssize_t index
        if source < 1 or length < 1:
            raise ValueError("an axis needs pixels to scale, and pixels to scale them to")
        cdef double scale = <double>source / length
        self.source, self.start = source, max(min(whole), visible[0], 0)
        self.end = max(min(max(whole), visible[1]), self.start)
        self.taps.count = self.end - self.start
        self.taps.span = min(<Py_ssize_t>ceil(scale) + (ceil(scale) != scale), self.source)
        self.taps.firsts = <Py_ssize_t*>calloc(self.taps.count + 1, sizeof(Py_ssize_t))
        self.taps.weights = <uint32_t*>calloc(self.taps.count * self.taps.span + 1, 4)
        if self.taps.firsts == NULL or self.taps.weights == NULL:
            raise MemoryError()
        for index in range(self.taps.count):
            self.weigh(index, abs(self.start + index + 0.5 - origin) * scale, scale)

    def __dealloc__(self):
        free(self.taps.firsts)
        free(self.taps.weights)

    cdef void weigh(self, Py_ssize_t index, double centre, double scale) noexcept:
        """Average over a window. One that is a single input pixel wide interpolates."""
        cdef Py_ssize_t span = self.taps.span
        cdef double width = max(scale, 1.0)
        cdef double left = centre - width / 2
        cdef Py_ssize_t first = <Py_ssize_t>(left + 1e-9)
        cdef uint32_t given = 0
        cdef uint32_t due
        cdef Py_ssize_t tap
        first = self.taps.firsts[index] = min(max(first, 0), self.source - span)
        for tap in range(span):
            due = <uint32_t>(min(max((first + tap + 1 - left) / width, 0.0), 1.0) * WHOLE + 0.5)
            due = WHOLE if tap == span - 1 else due
            self.taps.weights[index * span + tap] = due - given
            given = due


def paste(
    Canvas canvas not None,
    const uint8_t[::1] pixels not None,
    Py_ssize_t stride,
    int pixel_size,
    Axis columns not None,
    Axis rows not None,
    bint transposed,
):
    """Scale a grey, BGR or BGRx image onto the canvas. If `transposed`, its rows become columns."""
    cdef Axis across = rows if transposed else columns
    cdef Axis down = columns if transposed else rows
    if across.taps.count == 0 or down.taps.count == 0:
        return
    if across.end > canvas.width or down.end > canvas.height or pixel_size not in (1, 3, 4):
        raise ValueError("the image must lie on the canvas, with 1, 3 or 4 bytes a pixel")
    cdef Py_ssize_t samples = columns.source * pixel_size
    if not samples <= stride <= len(pixels) // rows.source:
        raise ValueError("the image is smaller than its axes")
    cdef Py_ssize_t column_step = canvas.width if transposed else 1
    cdef uint32_t* target = canvas.pixels + down.start * canvas.width + across.start
    cdef uint32_t* sums = <uint32_t*>calloc(samples + 1 + 4 * columns.taps.count, 4)
    cdef uint32_t* totals = sums + samples + 1  # one spare, since a BGR pixel is read as four
    cdef const uint8_t* top_row = &pixels[0]
    cdef const uint8_t* source
    cdef const uint32_t* weights = rows.taps.weights
    cdef Py_ssize_t row, tap
    if sums == NULL:
        raise MemoryError()
    with nogil:
        for row in range(rows.taps.count):
            source = top_row + rows.taps.firsts[row] * stride
            for tap in range(rows.taps.span):
                if tap == 0 or weights[tap] != 0:
                    blend_rows(sums, source + tap * stride, weights[tap], samples, tap == 0)
            blend_columns(sums, pixel_size, &columns.taps, totals)
            make_pixels(totals, pixel_size == 1, target, columns.taps.count, column_step)
            weights += rows.taps.span
            target += 1 if transposed else canvas.width
    free(sums)


cdef void blend_rows "blend_rows" (
    uint32_t* sums, const uint8_t* row, uint32_t weight, Py_ssize_t count, bint is_first
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        sums[index] = (0 if is_first else sums[index]) + row[index] * weight


cdef void blend_columns "blend_columns" (
    const uint32_t* sums, int pixel_size, const void* columns, uint32_t* totals
) noexcept nogil:
    """The compiler unrolls a span that it knows, which is three times as fast."""
    cdef Taps taps = (<const Taps*>columns)[0]
    if taps.span == 1:
        blend_spans(sums, pixel_size, taps, 1, totals)
    elif taps.span == 2:
        blend_spans(sums, pixel_size, taps, 2, totals)
    elif taps.span == 3:
        blend_spans(sums, pixel_size, taps, 3, totals)
    elif taps.span == 4:
        blend_spans(sums, pixel_size, taps, 4, totals)
    else:
        blend_spans(sums, pixel_size, taps, taps.span, totals)


cdef inline void blend_spans(
    const uint32_t* sums, int pixel_size, Taps taps, Py_ssize_t span, uint32_t* totals
) noexcept nogil:
    cdef Py_ssize_t index, tap
    cdef const uint32_t* pixel
    cdef uint32_t gray
    cdef Quad color
    for index in range(taps.count):
        pixel = sums + taps.firsts[index] * pixel_size
        if pixel_size == 1:
            gray = 0
            for tap in range(span):
                gray += pixel[tap] * taps.weights[tap]
            totals[index] = gray
        else:
            color = (<const Quad*>pixel)[0] * taps.weights[0]
            for tap in range(1, span):
                color += (<const Quad*>(pixel + tap * pixel_size))[0] * taps.weights[tap]
            (<Quad*>totals)[index] = color
        taps.weights += span


cdef void make_pixels "make_pixels" (
    const uint32_t* totals, bint is_gray, uint32_t* target, Py_ssize_t count, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        if is_gray:
            target[index * step] = (totals[index] >> 24) * 0x010101U | 0xFF000000U
        else:
            target[index * step] = (
                totals[4 * index] >> 24
                | totals[4 * index + 1] >> 24 << 8
                | totals[4 * index + 2] >> 24 << 16
                | 0xFF000000U
            )
