# Walks over a page's objects, of which there can be a million.

ctypedef int (*Visit)(void* item, int kind, findings) except -1

cdef dict LAYOUTS = {FPDFBitmap_Gray: "L", FPDFBitmap_BGR: "BGR", FPDFBitmap_BGRx: "BGRX"}


cdef int visit_page(void* page, Visit visit, findings) except -1:
    cdef int index
    for index in range(FPDFPage_CountObjects(page)):
        visit_object(FPDFPage_GetObject(page, index), visit, findings)
    return 0


cdef int visit_object(void* item, Visit visit, findings) except -1:
    cdef int kind = FPDFPageObj_GetType(item)
    cdef int index
    if kind != FPDF_PAGEOBJ_FORM:
        return visit(item, kind, findings)
    for index in range(FPDFFormObj_CountObjects(item)):  # PDFium limits their depth
        visit_object(FPDFFormObj_GetObject(item, index), visit, findings)
    return 0


cdef int note_borrowed_font(void* item, int kind, names) except -1:
    cdef char[256] name
    if kind != FPDF_PAGEOBJ_TEXT:
        return 0
    cdef void* font = FPDFTextObj_GetFont(item)
    if FPDFFont_GetIsEmbedded(font) != 0 or <uintptr_t>font in <dict>names:
        return 0
    if FPDFTextObj_GetTextRenderMode(item) != FPDF_TEXTRENDERMODE_INVISIBLE:
        name[0] = 0  # it stays so if the name is too long
        FPDFFont_GetBaseFontName(font, name, sizeof(name))
        names[<uintptr_t>font] = <bytes>name
    return 0


cdef int note_undecodable_image(void* item, int kind, failures) except -1:
    cdef void* bitmap
    if kind == FPDF_PAGEOBJ_IMAGE and not failures:
        if (bitmap := FPDFImageObj_GetBitmap(item)) == NULL:
            failures.append(True)
        FPDFBitmap_Destroy(bitmap)
    return 0


@cython.final
cdef class DisplayList:
    """A page's objects in the order in which they are drawn, with its plain forms opened up."""

    cdef LoadedPage page
    cdef void** items
    cdef Py_ssize_t capacity
    cdef readonly Py_ssize_t length
    cdef readonly list images
    """Those that are upright, opaque in their graphics state, and clipped by rectangles at most."""
    cdef bint has_clipping_text  # PDFium does not show which objects it clips

    def __cinit__(self, LoadedPage page not None, Surface surface not None):
        cdef Matrix to_surface = page_to_view(page, surface.view)
        cdef Clip canvas = Clip(True, 0, 0, surface.view.width, surface.view.height)
        cdef int index
        self.page, self.images = page, []
        for index in range(FPDFPage_CountObjects(page.handle)):
            self.add(FPDFPage_GetObject(page.handle, index), to_surface, canvas)

    def __dealloc__(self):
        PyMem_Free(self.items)

    def show_only(self, Py_ssize_t start, Py_ssize_t stop):
        """Have PDFium draw these of the objects, and no others."""
        cdef Py_ssize_t index
        for index in range(self.length):
            FPDFPageObj_SetIsActive(self.items[index], start <= index < stop)

    cdef int add(self, void* item, Matrix to_surface, Clip clip) except -1:
        cdef int kind = FPDFPageObj_GetType(item)
        cdef Matrix own
        cdef int index
        if kind == FPDF_PAGEOBJ_TEXT:
            mode = FPDFTextObj_GetTextRenderMode(item)
            self.has_clipping_text |= mode >= FPDF_TEXTRENDERMODE_FILL_CLIP
        elif kind in (FPDF_PAGEOBJ_IMAGE, FPDF_PAGEOBJ_FORM) and not self.has_clipping_text:
            clip = clip_of(item, to_surface, clip)
            if clip.is_rectangle and not FPDFPageObj_HasTransparency(item):
                FPDFPageObj_GetMatrix(item, &own)
                if kind == FPDF_PAGEOBJ_FORM:
                    for index in range(FPDFFormObj_CountObjects(item)):
                        self.add(FPDFFormObj_GetObject(item, index), product(own, to_surface), clip)
                    return 0
                self.add_image(item, product(own, to_surface), clip)
        if self.length == self.capacity:
            self.capacity = 2 * self.capacity + 256
            if (grown := PyMem_Realloc(self.items, self.capacity * sizeof(void*))) == NULL:
                raise MemoryError()
            self.items = <void**>grown
        self.items[self.length] = item
        self.length += 1
        return 0

    cdef int add_image(self, void* item, Matrix matrix, Clip clip) except -1:
        cdef uint32_t width, height
        if not is_upright(matrix) or not FPDFImageObj_GetImagePixelSize(item, &width, &height):
            return 0
        cdef PlacedImage image = PlacedImage.__new__(PlacedImage)
        cdef Point start = map_point(matrix, 0, 1)  # its first row is on top
        cdef Point end = map_point(matrix, 1, 0)
        image.page, image.handle, image.position = self.page, item, self.length
        image.size = width, height
        image.xs, image.ys = outwards(start.x, end.x), outwards(start.y, end.y)
        image.transposed = matrix.a == 0
        image.visible = (
            max(clip.left, min(image.xs)), max(clip.top, min(image.ys)),
            min(clip.right, max(image.xs)), min(clip.bottom, max(image.ys)),
        )
        self.images.append(image)
        return 0


@cython.final
cdef class PlacedImage:
    """It is valid while its page is open."""

    cdef LoadedPage page
    cdef void* handle
    cdef readonly Py_ssize_t position  # in the display list
    cdef readonly tuple size
    # The canvas's columns and rows that it spans, each from its own first pixel to its last
    cdef readonly tuple xs
    cdef readonly tuple ys
    cdef readonly bint transposed  # whether its rows go down the canvas
    cdef readonly tuple visible  # (left, top, right, bottom)

    def stream_size(self):
        return FPDFImageObj_GetImageDataRaw(self.handle, NULL, 0)

    def fill_color(self):
        """For a stencil: as a pixel of the canvas, or None."""
        cdef uint32_t red, green, blue, alpha
        if not FPDFPageObj_GetFillColor(self.handle, &red, &green, &blue, &alpha):
            return None
        return blue | green << 8 | red << 16 | alpha << 24

    def decode(self):
        """Its pixels without its masks, or None."""
        with nogil:
            handle = FPDFImageObj_GetBitmap(self.handle)
        cdef Bitmap bitmap = bitmap_of(handle)
        return bitmap if bitmap.size == self.size else None


@cython.final
cdef class Bitmap:
    """A buffer of pixels that PDFium has decoded."""

    cdef void* handle
    cdef readonly tuple size
    cdef readonly Py_ssize_t stride
    cdef readonly str layout  # None unless it is plain grey or colour

    def __dealloc__(self):
        FPDFBitmap_Destroy(self.handle)

    def __getbuffer__(self, Py_buffer* view, int flags):
        cdef Py_ssize_t length = self.stride * self.size[1]
        PyBuffer_FillInfo(view, self, FPDFBitmap_GetBuffer(self.handle), length, True, flags)


cdef Bitmap bitmap_of(void* handle):
    cdef Bitmap bitmap = Bitmap.__new__(Bitmap)
    bitmap.handle = handle
    bitmap.size = FPDFBitmap_GetWidth(handle), FPDFBitmap_GetHeight(handle)
    bitmap.stride = FPDFBitmap_GetStride(handle)
    bitmap.layout = LAYOUTS.get(FPDFBitmap_GetFormat(handle))
    return bitmap
