# The loops over one row of BGRA pixels.

cdef extern from *:
    """
    VECTORISED static int classify_row(const uint32_t*, Py_ssize_t, uint32_t);
    VECTORISED static void flatten_row(uint32_t*, Py_ssize_t);
    VECTORISED static void blend_row(
        uint32_t*, const uint32_t*, Py_ssize_t, const uint32_t*, Py_ssize_t);
    VECTORISED static void pack_luma(const uint32_t*, uint8_t*, Py_ssize_t);
    VECTORISED static void pack_gray(const uint32_t*, uint8_t*, Py_ssize_t);
    VECTORISED static void pack_bits(const uint8_t*, uint8_t*, Py_ssize_t, uint8_t);
    VECTORISED static void pack_rgb(const uint8_t*, uint8_t*, Py_ssize_t);
    VECTORISED static void pack_rgba(const uint32_t*, uint8_t*, Py_ssize_t);
    """

cdef enum:  # what a row holds
    BLANK
    GRAY
    COLOR
    UNSEEN

cdef uint32_t WHITE = 0xFFFFFFFFU
cdef uint32_t OPAQUE = 0xFF000000U


cdef int classify_row "classify_row" (
    const uint32_t* pixels, Py_ssize_t count, uint32_t paper
) noexcept nogil:
    cdef uint32_t ink = 0
    cdef uint32_t differences = 0
    cdef Py_ssize_t index
    for index in range(count):
        ink |= pixels[index] ^ paper
        differences |= pixels[index] ^ (pixels[index] >> 8)  # blue ^ green, then green ^ red
    return COLOR if differences & 0xFFFF else GRAY if ink else BLANK


cdef inline uint32_t over_255(uint32_t value) noexcept nogil:
    """Divide by 255, rounding to nearest."""
    value += 128
    return (value + (value >> 8)) >> 8


cdef inline uint32_t over_white(uint32_t channel, uint32_t alpha) noexcept nogil:
    return 255 - over_255((255 - (channel & 255)) * alpha)


cdef void flatten_row "flatten_row" (uint32_t* pixels, Py_ssize_t count) noexcept nogil:
    cdef uint32_t pixel, alpha
    cdef Py_ssize_t index
    for index in range(count):
        pixel = pixels[index]
        alpha = pixel >> 24
        pixels[index] = (
            over_white(pixel, alpha)
            | over_white(pixel >> 8, alpha) << 8
            | over_white(pixel >> 16, alpha) << 16
            | 0xFF000000U
        )


cdef inline uint32_t mixed(uint32_t under, uint32_t over, uint32_t share) noexcept nogil:
    return ((under & 255) * (255 - share) + (over & 255) * share) // 255


cdef void blend_row "blend_row" (
    uint32_t* pixels, const uint32_t* colors, Py_ssize_t step, const uint32_t* mask,
    Py_ssize_t count,
) noexcept nogil:
    """Draw colours through a grey mask, in PDFium's arithmetic. With `step` 0 they are all one."""
    cdef uint32_t under, over, alpha, total, share
    cdef Py_ssize_t index
    for index in range(count):
        under, over, alpha = pixels[index], colors[index if step else 0], mask[index] & 255
        total = (under >> 24) + alpha - (under >> 24) * alpha // 255
        share = <int>(<float><int>(alpha * 255) / <float><int>(total + (total == 0)))
        pixels[index] = (
            mixed(under, over, share)
            | mixed(under >> 8, over >> 8, share) << 8
            | mixed(under >> 16, over >> 16, share) << 16
            | total << 24
        )


cdef void pack_luma "pack_luma" (
    const uint32_t* pixels, uint8_t* packed, Py_ssize_t count
) noexcept nogil:
    """The weights add up to 256, so a grey pixel keeps its value."""
    cdef uint32_t pixel
    cdef Py_ssize_t index
    for index in range(count):
        pixel = pixels[index]
        packed[index] = (
            29 * (pixel & 255) + 150 * (pixel >> 8 & 255) + 77 * (pixel >> 16 & 255) + 128
        ) >> 8


cdef void pack_gray "pack_gray" (
    const uint32_t* pixels, uint8_t* packed, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        packed[index] = <uint8_t>pixels[index]


cdef void pack_bits "pack_bits" (
    const uint8_t* levels, uint8_t* packed, Py_ssize_t count, uint8_t flip
) noexcept nogil:
    """A set bit for each level from 128 up, `count` bytes of them, with the first pixel highest."""
    cdef uint64_t eight
    cdef Py_ssize_t index
    for index in range(count):
        memcpy(&eight, levels + 8 * index, 8)
        # The product gathers each byte's top bit into its own top byte.
        packed[index] = ((eight >> 7 & 0x0101010101010101ULL) * 0x8040201008040201ULL >> 56) ^ flip


cdef void pack_rgb "pack_rgb" (
    const uint8_t* bgra, uint8_t* packed, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        packed[3 * index] = bgra[4 * index + 2]
        packed[3 * index + 1] = bgra[4 * index + 1]
        packed[3 * index + 2] = bgra[4 * index]


cdef inline uint32_t swap_red_and_blue(uint32_t pixel) noexcept nogil:
    return pixel & 0xFF00FF00U | (pixel & 255) << 16 | pixel >> 16 & 255


cdef void pack_rgba "pack_rgba" (
    const uint32_t* pixels, uint8_t* packed, Py_ssize_t count
) noexcept nogil:
    cdef uint32_t pixel
    cdef Py_ssize_t index
    for index in range(count):
        pixel = swap_red_and_blue(pixels[index])
        memcpy(packed + 4 * index, &pixel, 4)  # it need not be aligned
