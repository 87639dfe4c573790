# Which part of a page is drawn, and on what.

cdef int NO_ANTIALIASING = (
    FPDF_RENDER_NO_SMOOTHTEXT | FPDF_RENDER_NO_SMOOTHPATH | FPDF_RENDER_NO_SMOOTHIMAGE
)


@cython.final
cdef class View:
    """A `region` of a page's image of that `size`, once the page is turned by so many quarters."""

    cdef int page_width, page_height
    cdef int left, top, width, height
    cdef int turns

    def __cinit__(self, size, region, int turns):
        self.page_width, self.page_height = size
        self.left, self.top = region[:2]
        self.width, self.height = region[2] - self.left, region[3] - self.top
        self.turns = turns

    def widened(self, int columns):
        """With so many more on its left."""
        region = self.left - columns, self.top, self.left + self.width, self.top + self.height
        return View((self.page_width, self.page_height), region, self.turns)


@cython.final
cdef class Surface:
    """A canvas as PDFium sees it. It is as large as its view."""

    cdef object canvas
    cdef View view
    cdef void* bitmap
    cdef int flags

    def __cinit__(self, canvas, View view not None, bint is_draft):
        cdef void* pixels = <void*><uintptr_t>canvas.address
        if (canvas.width, canvas.height) != (view.width, view.height):
            raise ValueError("the canvas must be as large as the view")
        self.canvas, self.view = canvas, view
        self.flags = NO_ANTIALIASING if is_draft else 0
        self.bitmap = FPDFBitmap_CreateEx(
            view.width, view.height, FPDFBitmap_BGRA, pixels, view.width * 4
        )

    def __dealloc__(self):
        FPDFBitmap_Destroy(self.bitmap)


cdef void copy_corner(void* target, void* source, size_t width, size_t height) noexcept nogil:
    cdef size_t row
    for row in range(height):
        memcpy(
            <char*>FPDFBitmap_GetBuffer(target) + row * FPDFBitmap_GetStride(target),
            <char*>FPDFBitmap_GetBuffer(source) + row * FPDFBitmap_GetStride(source),
            4 * width,
        )
