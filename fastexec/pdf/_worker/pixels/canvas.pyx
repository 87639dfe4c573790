# Most of a page is blank paper, and memory is slow. So a row is looked at only when it has to be,
# and one with ink is then packed and erased while it is still in the cache.

cdef enum:
    SPARE_PIXELS = 1 << 24  # how many more than a page needs may stay allocated for later ones


@cython.final
cdef class Canvas:
    """A BGRA bitmap. Its memory serves page after page, since fresh memory must be faulted in.

    Call reset(), draw, and call finish(). The rest of its methods then read what was drawn.
    """

    cdef uint32_t* pixels
    cdef Py_ssize_t capacity
    cdef readonly Py_ssize_t width
    cdef readonly Py_ssize_t height
    cdef uint32_t paper  # what a blank pixel is
    cdef Py_ssize_t paper_until  # the pixels from the page's end up to here are blank too
    cdef bytearray rows  # what each holds, or None until it is finished

    def __dealloc__(self):
        free(self.pixels)

    @property
    def address(self):
        return <uintptr_t>self.pixels

    def resize(self, int width, int height):
        """Take this size, with any pixels at all."""
        cdef Py_ssize_t count = <Py_ssize_t>width * height
        if width < 1 or height < 1:
            raise ValueError("a canvas needs at least one pixel")
        self.rows, self.paper_until = None, 0
        if not count <= self.capacity <= count + SPARE_PIXELS:
            free(self.pixels)
            self.pixels = <uint32_t*>malloc(count * 4)
            if self.pixels == NULL:
                self.capacity = self.width = self.height = 0
                raise MemoryError()
            self.capacity = count
        self.width, self.height = width, height

    def reset(self, int width, int height, *, bint transparent):
        """Take this size, all clear or all white."""
        cdef Py_ssize_t count = <Py_ssize_t>width * height
        cdef uint32_t paper = 0 if transparent else WHITE
        cdef bint keeps_memory = count <= self.capacity <= count + SPARE_PIXELS
        cdef Py_ssize_t blank = self.erase() if keeps_memory and paper == self.paper else 0
        self.resize(width, height)
        self.paper, self.paper_until = paper, max(blank, count)
        if blank < count:
            with nogil:
                memset(self.pixels + blank, <uint8_t>paper, (count - blank) * 4)

    cdef Py_ssize_t erase(self) noexcept:
        """Blank the rows that have ink. Return how many pixels are then known to be blank."""
        if self.rows is None:
            return 0
        cdef const char* kinds = self.rows
        cdef Py_ssize_t row
        with nogil:
            for row in range(self.height):
                if kinds[row] != BLANK:
                    memset(self.pixels + row * self.width, <uint8_t>self.paper, self.width * 4)
        return self.paper_until

    def cut_left(self, int columns):
        """Drop so many columns, before finish()."""
        cdef Py_ssize_t row, width = self.width - columns
        if not 0 <= columns < self.width or self.rows is not None:
            raise ValueError("only part of an unfinished canvas can be cut off")
        with nogil:
            for row in range(self.height):
                memmove(
                    self.pixels + row * width, self.pixels + row * self.width + columns, width * 4
                )
        self.width, self.paper_until = width, width * self.height

    def finish(self, *, bint flatten):
        """End the drawing. `flatten` puts white paper behind it, if it began clear."""
        self.rows = bytearray([UNSEEN]) * self.height
        if not flatten or self.paper != 0:
            return
        cdef char* kinds = self.rows
        cdef uint32_t* pixels = self.pixels
        cdef Py_ssize_t row
        with nogil:
            for row in range(self.height):
                if self.kind_of(kinds, row) == BLANK:
                    memset(pixels, 255, self.width * 4)
                else:
                    flatten_row(pixels, self.width)
                    kinds[row] = classify_row(pixels, self.width, WHITE)
                pixels += self.width
        self.paper, self.paper_until = WHITE, self.width * self.height

    cdef inline int kind_of(self, char* kinds, Py_ssize_t row) noexcept nogil:
        if kinds[row] == UNSEEN:
            kinds[row] = classify_row(self.pixels + row * self.width, self.width, self.paper)
        return kinds[row]

    cdef bint has_row(self, int least_kind) except -1:
        cdef char* kinds = self.rows
        cdef Py_ssize_t row = 0
        with nogil:
            while row < self.height and self.kind_of(kinds, row) < least_kind:
                row += 1
        return row < self.height

    def draw(self, Canvas image, Canvas mask, int left, int top, uint32_t color=0):
        """Put an image here, or else one colour. A grey `mask` of the same size is its opacity."""
        cdef Canvas shape = mask if image is None else image
        if mask is not None and (mask.width, mask.height) != (shape.width, shape.height):
            raise ValueError("the mask must be as large as the image")
        if not (0 <= left <= self.width - shape.width and 0 <= top <= self.height - shape.height):
            raise ValueError("the image must lie on the canvas")
        cdef uint32_t* target = self.pixels + top * self.width + left
        cdef const uint32_t* colors = &color if image is None else image.pixels
        cdef const uint32_t* opacities = NULL if mask is None else mask.pixels
        cdef Py_ssize_t step = 0 if image is None else shape.width
        cdef Py_ssize_t width = shape.width
        with nogil:
            for _ in range(shape.height):
                if opacities == NULL:
                    memcpy(target, colors, width * 4)
                else:
                    if classify_row(opacities, width, OPAQUE) != BLANK:
                        blend_row(target, colors, step, opacities, width)
                    opacities += width
                target += self.width
                colors += step

    def is_blank(self):
        return not self.has_row(GRAY)

    def has_color(self):
        return self.has_row(COLOR)

    def inked_rows(self):
        """A byte for each row, which is 0 if the row is blank."""
        self.has_row(UNSEEN)  # there is none, so it looks at them all
        return bytes(self.rows)

    def take_rows(
        self, Py_ssize_t first, Py_ssize_t count, int bits, uint8_t[::1] target, int margin=0,
        bint inverted=False,
    ):
        """Move rows out as black and white, grey, RGB or RGBA, by the `bits` of one pixel.

        `margin` bytes before each are left as they are. A bit is 1 for white, unless `inverted`.
        """
        cdef Py_ssize_t length = (self.width * bits + 7) // 8
        cdef uint32_t* pixels = self.pixels + first * self.width
        cdef char* kinds = self.rows
        cdef uint8_t flip = 255 if inverted and bits == 1 else 0
        cdef Py_ssize_t row
        if bits not in (1, 8, 24, 32) or margin < 0:
            raise ValueError("a pixel has 1, 8, 24 or 32 bits, and a margin is not negative")
        if first < 0 or not 0 < count <= self.height - first:
            raise ValueError("the rows must lie on the canvas")
        if count * (margin + length) > len(target):
            raise ValueError("the rows must fit the target")
        cdef uint8_t* packed = &target[0] + margin
        levels_of_bits = bytearray(b"\xff") * (8 * length if bits == 1 else 0)
        cdef uint8_t* levels = levels_of_bits
        with nogil:
            for row in range(first, first + count):
                if self.kind_of(kinds, row) == BLANK:
                    memset(packed, <uint8_t>self.paper ^ flip, length)
                elif bits == 32:
                    pack_rgba(pixels, packed, self.width)
                elif bits == 24:
                    pack_rgb(<const uint8_t*>pixels, packed, self.width)
                elif kinds[row] == GRAY:
                    pack_gray(pixels, levels if bits == 1 else packed, self.width)
                else:
                    pack_luma(pixels, levels if bits == 1 else packed, self.width)
                if kinds[row] != BLANK:
                    if bits == 1:
                        pack_bits(levels, packed, length, flip)
                    memset(pixels, <uint8_t>self.paper, self.width * 4)
                    kinds[row] = BLANK
                pixels += self.width
                packed += margin + length
