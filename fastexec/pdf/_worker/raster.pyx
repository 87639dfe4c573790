"""The pixels that PDFium draws on, and the passes over them."""

cimport cython
from libc.math cimport ceil
from libc.stdint cimport uint8_t, uint32_t, uintptr_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcmp, memset

from fastexec.cancellation cimport CancelFlag, flag_of, is_cancelled


# The compiler vectorises the loops below. Where it can, it also builds each one for AVX2,
# and the loader picks the version that the CPU supports.
cdef extern from *:
    """
    #include <stdint.h>

    #if defined(__x86_64__) && defined(__GLIBC__)
    #define VECTORISED __attribute__((target_clones("avx2", "default")))
    #else
    #define VECTORISED
    #endif

    #if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
    #error "a BGRA pixel is read as a little-endian word"
    #endif

    VECTORISED static int any_color(const uint32_t*, Py_ssize_t);
    VECTORISED static void flatten_pixels(uint32_t*, Py_ssize_t);
    VECTORISED static void pack_gray(const uint32_t*, uint8_t*, Py_ssize_t);
    VECTORISED static void pack_rgb(const uint8_t*, uint8_t*, Py_ssize_t);
    VECTORISED static void pack_rgba(const uint8_t*, uint8_t*, Py_ssize_t);
    """

cdef enum:
    SPARE_PIXELS = 1 << 24  # how many more than a page needs may stay allocated for later ones


cdef bint any_color "any_color" (const uint32_t* pixels, Py_ssize_t count) noexcept nogil:
    cdef uint32_t differences = 0
    cdef Py_ssize_t index
    for index in range(count):
        differences |= pixels[index] ^ (pixels[index] >> 8)  # blue ^ green, then green ^ red
    return differences & 0xFFFF != 0


cdef inline uint32_t over_white(uint32_t channel, uint32_t alpha) noexcept nogil:
    cdef uint32_t ink = (255 - (channel & 255)) * alpha + 128
    return 255 - ((ink + (ink >> 8)) >> 8)  # divides by 255, rounding to nearest


cdef void flatten_pixels "flatten_pixels" (uint32_t* pixels, Py_ssize_t count) noexcept nogil:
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


cdef void pack_gray "pack_gray" (
    const uint32_t* pixels, uint8_t* packed, Py_ssize_t count
) noexcept nogil:
    """Luma. The weights add up to 256, so a grey pixel keeps its value."""
    cdef uint32_t pixel
    cdef Py_ssize_t index
    for index in range(count):
        pixel = pixels[index]
        packed[index] = (
            29 * (pixel & 255) + 150 * (pixel >> 8 & 255) + 77 * (pixel >> 16 & 255) + 128
        ) >> 8


cdef void pack_rgb "pack_rgb" (
    const uint8_t* bgra, uint8_t* packed, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        packed[3 * index] = bgra[4 * index + 2]
        packed[3 * index + 1] = bgra[4 * index + 1]
        packed[3 * index + 2] = bgra[4 * index]


cdef void pack_rgba "pack_rgba" (
    const uint8_t* bgra, uint8_t* packed, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        packed[4 * index] = bgra[4 * index + 2]
        packed[4 * index + 1] = bgra[4 * index + 1]
        packed[4 * index + 2] = bgra[4 * index]
        packed[4 * index + 3] = bgra[4 * index + 3]


@cython.final
cdef class Canvas:
    """A BGRA bitmap. Its memory serves page after page, since fresh memory must be faulted in."""

    cdef uint32_t* pixels
    cdef Py_ssize_t capacity
    cdef readonly Py_ssize_t width
    cdef readonly Py_ssize_t height

    def __dealloc__(self):
        free(self.pixels)

    @property
    def address(self):
        return <uintptr_t>self.pixels

    def reset(self, int width, int height, *, bint transparent):
        """Take this size, all clear or all white."""
        cdef Py_ssize_t count = <Py_ssize_t>width * height
        if width < 1 or height < 1:
            raise ValueError("a canvas needs at least one pixel")
        if not count <= self.capacity <= count + SPARE_PIXELS:
            free(self.pixels)
            self.pixels = <uint32_t*>malloc(count * 4)
            if self.pixels == NULL:
                self.capacity = self.width = self.height = 0
                raise MemoryError()
            self.capacity = count
        self.width, self.height = width, height
        with nogil:
            memset(self.pixels, 0 if transparent else 255, count * 4)

    def flatten(self):
        """Put white paper behind what has been drawn."""
        with nogil:
            flatten_pixels(self.pixels, self.width * self.height)

    def is_blank(self):
        """Whether it is all one colour, and that is white or clear."""
        cdef Py_ssize_t count = self.width * self.height
        is_empty = self.pixels[0] == 0xFFFFFFFFU or self.pixels[0] == 0
        return is_empty and memcmp(self.pixels, self.pixels + 1, 4 * (count - 1)) == 0

    def has_color(self):
        cdef Py_ssize_t row
        for row in range(self.height):
            if any_color(self.pixels + row * self.width, self.width):
                return True
        return False

    def pack_rows(
        self, Py_ssize_t first, Py_ssize_t count, int channels, uint8_t[::1] target, int margin=0
    ):
        """Write rows as grey, RGB or RGBA, leaving `margin` bytes before each as they are."""
        cdef Py_ssize_t stride = margin + self.width * channels
        cdef const uint32_t* pixels = self.pixels + first * self.width
        if channels not in (1, 3, 4) or margin < 0:
            raise ValueError("a pixel has 1, 3 or 4 channels, and a margin is not negative")
        if first < 0 or not 0 < count <= self.height - first or count * stride > len(target):
            raise ValueError("the rows must lie on the canvas and fit the target")
        cdef uint8_t* packed = &target[0] + margin
        with nogil:
            for _ in range(count):
                if channels == 1:
                    pack_gray(pixels, packed, self.width)
                elif channels == 3:
                    pack_rgb(<const uint8_t*>pixels, packed, self.width)
                else:
                    pack_rgba(<const uint8_t*>pixels, packed, self.width)
                pixels += self.width
                packed += stride


include "scaling.pyx"


cdef struct PauseInterface:  # PDFium's IFSDK_PAUSE
    int version
    int (*need_to_pause)(PauseInterface*) noexcept nogil
    const CancelFlag* flag


cdef int need_to_pause(PauseInterface* pause) noexcept nogil:
    return is_cancelled(pause.flag)


@cython.final
cdef class Pause:
    """Makes PDFium's progressive drawing stop when a token is cancelled."""

    cdef PauseInterface interface
    cdef object token  # keeps the flag alive

    def __cinit__(self, token):
        self.token = token
        self.interface = PauseInterface(1, need_to_pause, flag_of(token))

    @property
    def address(self):
        return <uintptr_t>&self.interface
