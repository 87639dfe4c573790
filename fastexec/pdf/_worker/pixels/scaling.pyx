# Scaling an image with PDFium's filters: down the columns first, and then along each row.

cdef extern from *:
    """
    typedef uint32_t fx_quad __attribute__((vector_size(16), aligned(4), may_alias));

    VECTORISED static void add_color_row(uint32_t*, const uint8_t*, uint32_t, Py_ssize_t, int);
    VECTORISED static void add_gray_row(uint32_t*, char*, const uint8_t*, uint32_t, Py_ssize_t);
    VECTORISED static void add_bit_row(
        uint32_t*, char*, const uint8_t*, uint32_t, Py_ssize_t, uint64_t);
    VECTORISED static void blend_columns(const uint32_t*, int, const void*, uint32_t*);
    VECTORISED static void make_gray_pixels(const uint32_t*, int, uint32_t*, Py_ssize_t);
    VECTORISED static void make_color_pixels(const uint32_t*, int, uint32_t*, Py_ssize_t);
    """
    ctypedef uint32_t Quad "fx_quad"  # a pixel's four channels, worked on as one number

cdef enum:
    WEIGHT_BITS = 12  # two weights and a sample fill 32 bits
    WHOLE = 1 << WEIGHT_BITS
    BLOCK = 64  # pixels of a grey or bilevel row, which are skipped together if they are paper
    TILE = 16  # rows of a turned image that are stored together, which fills a cache line
    RUN = 32  # output pixels, likewise

cdef dict LAYOUT_BITS = {"1": 1, "1;I": 1, "L": 8, "BGR": 24, "RGB": 24, "BGRX": 32, "RGBX": 32}


cdef struct Taps:
    # For each of `count` output pixels: its first input pixel, and `span` weights from there
    Py_ssize_t count
    Py_ssize_t span
    Py_ssize_t* firsts
    uint32_t* weights


@cython.final
cdef class Samples:
    """An image's pixels. `layout` is one of Pillow's raw modes: in "1;I", a set bit is black."""

    cdef const uint8_t[::1] data
    cdef const uint8_t* start
    cdef readonly Py_ssize_t width
    cdef readonly Py_ssize_t height
    cdef Py_ssize_t stride
    cdef int bits
    cdef bint is_inverted
    cdef bint has_red_first

    def __cinit__(self, data, str layout, Py_ssize_t width, Py_ssize_t height, Py_ssize_t stride=0):
        self.data, self.width, self.height, self.bits = data, width, height, LAYOUT_BITS[layout]
        self.stride = stride or (width * self.bits + 7) // 8
        self.is_inverted, self.has_red_first = layout == "1;I", layout.startswith("RGB")
        if min(width, height) < 1 or not (
            width * self.bits <= 8 * self.stride and self.stride <= len(self.data) // height
        ):
            raise ValueError("the image has fewer bytes than its size calls for")
        self.start = &self.data[0]


@cython.final
cdef class Axis:
    """How a row or column of `source` pixels maps onto a canvas.

    It goes from `whole[0]` to `whole[1]`, which may be backwards, and shows where `visible`.
    Only `extent` of its pixels count, if that is given: its last may be partly padding.
    Unless it is `smooth`, each pixel is the nearest of the source's.
    """

    cdef Taps taps
    cdef Py_ssize_t source
    cdef Py_ssize_t start
    cdef Py_ssize_t end

    def __cinit__(self, Py_ssize_t source, whole, visible, double extent=0, bint smooth=True):
        cdef Py_ssize_t origin = whole[0]
        cdef Py_ssize_t length = abs(whole[1] - origin)
        cdef Py_ssize_t index
        if source < 1 or length < 1:
            raise ValueError("an axis needs pixels to scale, and pixels to scale them to")
        cdef double scale = (extent or source) / length
        self.source, self.start = source, max(min(whole), visible[0], 0)
        self.end = max(min(max(whole), visible[1]), self.start)
        self.taps.count = self.end - self.start
        self.taps.span = min(<Py_ssize_t>ceil(scale) + (ceil(scale) != scale), self.source)
        if not smooth:
            self.taps.span = 1
        self.taps.firsts = <Py_ssize_t*>calloc(self.taps.count + 1, sizeof(Py_ssize_t))
        self.taps.weights = <uint32_t*>calloc(self.taps.count * self.taps.span + 1, 4)
        if self.taps.firsts == NULL or self.taps.weights == NULL:
            raise MemoryError()
        for index in range(self.taps.count):
            if smooth:
                self.weigh(index, abs(self.start + index + 0.5 - origin) * scale, scale)
            else:
                self.pick(index, self.start + index - min(whole), whole[1] - origin)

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

    cdef void pick(self, Py_ssize_t index, Py_ssize_t place, Py_ssize_t length) noexcept:
        """Take the nearest pixel. At a tie, only PDFium's own arithmetic picks the same one."""
        cdef double scale = <double>self.source / length
        cdef double centre = place * scale + scale / 2 + (self.source if length < 0 else 0)
        self.taps.firsts[index] = min(max(<Py_ssize_t>floor(centre), 0), self.source - 1)
        self.taps.weights[index] = WHOLE


def scale(
    Samples image not None,
    Canvas canvas not None,
    Axis columns not None,
    Axis rows not None,
    bint transposed,
):
    """Draw an image on a canvas. If `transposed`, its rows become columns."""
    cdef Axis across = rows if transposed else columns
    cdef Axis down = columns if transposed else rows
    if across.taps.count == 0 or down.taps.count == 0:
        return
    if across.end > canvas.width or down.end > canvas.height:
        raise ValueError("the image must lie on the canvas")
    if (columns.source, rows.source) != (image.width, image.height):
        raise ValueError("the axes must be the image's")
    cdef Py_ssize_t count = columns.taps.count
    cdef Py_ssize_t room = 4 * (image.width + BLOCK)
    cdef Scratch scratch
    scratch.sums = <uint32_t*>calloc(room + (4 + TILE) * count + image.width // BLOCK + 1, 4)
    if scratch.sums == NULL:
        raise MemoryError()
    scratch.totals = scratch.sums + room
    scratch.inked = <char*>(scratch.totals + (4 + TILE) * count)
    cdef uint32_t* target = canvas.pixels + down.start * canvas.width + across.start
    cdef uint32_t* tile = scratch.totals + 4 * count
    cdef uint32_t* line
    cdef Py_ssize_t width = canvas.width
    cdef Py_ssize_t row, filled
    with nogil:
        for row in range(rows.taps.count):
            filled = row % TILE + 1
            line = tile + (filled - 1) * count if transposed else target + row * width
            if image.bits > 8:
                scale_color_row(image, &columns.taps, &rows.taps, row, scratch, line)
            else:
                scale_gray_row(image, &columns.taps, &rows.taps, row, scratch, line)
            if transposed and (filled == TILE or row == rows.taps.count - 1):
                store_as_columns(tile, filled, count, target + row + 1 - filled, width)
    free(scratch.sums)


cdef void store_as_columns(
    const uint32_t* lines, Py_ssize_t count, Py_ssize_t length, uint32_t* target, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t index, line
    for index in range(length):
        for line in range(count):
            target[index * stride + line] = lines[line * length + index]


cdef struct Scratch:
    uint32_t* sums  # of the input rows that make up one output row
    uint32_t* totals  # of those sums, for each output pixel
    char* inked  # whether each block of the sums has anything in it


cdef void scale_color_row(
    Samples image, const Taps* columns, const Taps* rows, Py_ssize_t row, Scratch scratch,
    uint32_t* line,
) noexcept nogil:
    cdef const uint8_t* source = image.start + rows.firsts[row] * image.stride
    cdef const uint32_t* weights = rows.weights + row * rows.span
    cdef Py_ssize_t samples = image.width * image.bits // 8
    cdef Py_ssize_t tap
    for tap in range(rows.span):
        if tap == 0 or weights[tap] != 0:
            add_color_row(scratch.sums, source, weights[tap], samples, tap == 0)
        source += image.stride
    blend_columns(scratch.sums, image.bits // 8, columns, scratch.totals)
    make_color_pixels(scratch.totals, image.has_red_first, line, columns.count)


cdef void scale_gray_row(
    Samples image, const Taps* columns, const Taps* rows, Py_ssize_t row, Scratch scratch,
    uint32_t* line,
) noexcept nogil:
    """It adds up the ink, so that paper costs next to nothing."""
    cdef const uint8_t* source = image.start + rows.firsts[row] * image.stride
    cdef const uint32_t* weights = rows.weights + row * rows.span
    # In a bilevel image, paper is taken to be what the middle of its last row is.
    cdef bint is_paper_set = image.start[image.height * image.stride - image.stride // 2 - 1] > 127
    cdef uint64_t paper = ~(<uint64_t>0) if is_paper_set else 0
    cdef Py_ssize_t tap, index, block, start, low, high
    cdef Taps run = columns[0]
    for tap in range(rows.span):
        if weights[tap] != 0 and image.bits == 8:
            add_gray_row(scratch.sums, scratch.inked, source, weights[tap], image.width)
        elif weights[tap] != 0:
            add_bit_row(scratch.sums, scratch.inked, source, 255 * weights[tap], image.width, paper)
        source += image.stride
    for index in range((columns.count + RUN - 1) // RUN):
        start = index * RUN
        run.count = min(<Py_ssize_t>RUN, columns.count - start)
        run.firsts, run.weights = columns.firsts + start, columns.weights + start * run.span
        low, high = run.firsts[0], run.firsts[run.count - 1]
        for block in range(min(low, high) // BLOCK, (max(low, high) + run.span - 1) // BLOCK + 1):
            if scratch.inked[block]:
                blend_columns(scratch.sums, 1, &run, scratch.totals + start)
                break
        else:
            memset(scratch.totals + start, 0, 4 * run.count)
    for block in range(image.width // BLOCK + 1):
        if scratch.inked[block]:
            scratch.inked[block] = False
            memset(scratch.sums + block * BLOCK, 0, 4 * BLOCK)
    cdef bint is_paper_white = image.bits == 8 or is_paper_set != image.is_inverted
    make_gray_pixels(scratch.totals, is_paper_white, line, columns.count)


cdef void add_color_row "add_color_row" (
    uint32_t* sums, const uint8_t* row, uint32_t weight, Py_ssize_t count, bint is_first
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        sums[index] = (0 if is_first else sums[index]) + row[index] * weight


cdef void add_gray_row "add_gray_row" (
    uint32_t* sums, char* inked, const uint8_t* row, uint32_t weight, Py_ssize_t count
) noexcept nogil:
    cdef uint8_t[BLOCK] block
    cdef uint64_t[8] words
    cdef uint64_t common
    cdef Py_ssize_t number, start, index
    for number in range((count + BLOCK - 1) // BLOCK):
        start = number * BLOCK
        if count - start >= BLOCK:
            memcpy(block, row + start, BLOCK)
        else:
            memset(block, 255, BLOCK)
            memcpy(block, row + start, count - start)
        memcpy(words, block, BLOCK)
        common = words[0]
        for index in range(1, 8):
            common &= words[index]
        if ~common:
            inked[number] = True
            for index in range(BLOCK):
                sums[start + index] += <uint8_t>~block[index] * weight


cdef void add_bit_row "add_bit_row" (
    uint32_t* sums, char* inked, const uint8_t* row, uint32_t weight, Py_ssize_t count,
    uint64_t paper,
) noexcept nogil:
    cdef uint64_t word
    cdef uint32_t half
    cdef Py_ssize_t number, start, offset
    cdef uint32_t bit
    for number in range((count + BLOCK - 1) // BLOCK):
        start = number * BLOCK
        word = paper
        if count - start >= BLOCK:
            memcpy(&word, row + start // 8, 8)
        else:
            memcpy(&word, row + start // 8, (count - start + 7) // 8)
        word ^= paper
        if word:
            inked[number] = True
            for offset in range(0, 64, 32):
                half = <uint32_t>(word >> offset)
                for bit in range(32):  # a byte's first pixel is its highest bit
                    (sums + start + offset)[bit] += weight & -(half >> (bit ^ 7) & 1)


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
        else:  # a pixel of three channels is read as four
            color = (<const Quad*>pixel)[0] * taps.weights[0]
            for tap in range(1, span):
                color += (<const Quad*>(pixel + tap * pixel_size))[0] * taps.weights[tap]
            (<Quad*>totals)[index] = color
        taps.weights += span


cdef void make_gray_pixels "make_gray_pixels" (
    const uint32_t* ink, bint is_paper_white, uint32_t* line, Py_ssize_t count
) noexcept nogil:
    cdef uint32_t level
    cdef Py_ssize_t index
    for index in range(count):
        level = (0xFF000000U - ink[index] if is_paper_white else ink[index]) >> 24
        line[index] = level | level << 8 | level << 16 | 0xFF000000U


cdef void make_color_pixels "make_color_pixels" (
    const uint32_t* totals, bint has_red_first, uint32_t* line, Py_ssize_t count
) noexcept nogil:
    cdef uint32_t pixel
    cdef uint8_t* channels = <uint8_t*>line
    cdef Py_ssize_t index
    for index in range(4 * count):
        channels[index] = totals[index] >> 24
    for index in range(count):
        pixel = swap_red_and_blue(line[index]) if has_red_first else line[index]
        line[index] = pixel | 0xFF000000U
