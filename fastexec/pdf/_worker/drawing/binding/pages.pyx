# A parsed page, and the drawing of it.

cdef int NO_ANTIALIASING = (
    FPDF_RENDER_NO_SMOOTHTEXT | FPDF_RENDER_NO_SMOOTHPATH | FPDF_RENDER_NO_SMOOTHIMAGE
)


cdef int need_to_pause(Pause* pause) noexcept nogil:
    return is_cancelled(pause.flag)


@cython.final
cdef class LoadedPage:
    cdef void* handle
    cdef LoadedPdf document
    cdef void* form  # once its fields are loaded
    cdef Rect visible
    cdef readonly tuple size
    """As it is displayed, in its own units."""
    cdef readonly int rotation

    cdef int open(self, LoadedPdf document, void* handle) except -1:
        self.document, self.handle = document, handle
        self.size = FPDF_GetPageWidthF(handle), FPDF_GetPageHeightF(handle)
        self.rotation = 90 * FPDFPage_GetRotation(handle)
        FPDF_GetPageBoundingBox(handle, &self.visible)
        return 0

    cdef void close(self) noexcept:
        self.release_fields()
        with nogil:
            FPDF_ClosePage(self.handle)
        self.handle = NULL

    @property
    def box(self):
        """(left, bottom, right, top)."""
        return self.visible.left, self.visible.bottom, self.visible.right, self.visible.top

    @property
    def has_transparency(self):
        """Whether anything on it blends with what lies behind the page."""
        return FPDFPage_HasTransparency(self.handle) != 0

    def load_fields(self):
        """Have PDFium make the appearances of its form fields. Call draw_fields() later."""
        self.form = self.document.get_form()
        FORM_OnAfterLoadPage(self.handle, self.form)

    def hide_fields(self):
        """They are annotations too, and would be drawn with the others."""
        cdef int index
        for index in range(FPDFPage_GetAnnotCount(self.handle)):
            annotation = FPDFPage_GetAnnot(self.handle, index)
            if FPDFAnnot_GetSubtype(annotation) == FPDF_ANNOT_WIDGET:
                FPDFAnnot_SetFlags(annotation, FPDF_ANNOT_FLAG_HIDDEN)
            FPDFPage_CloseAnnot(annotation)

    cdef void release_fields(self) noexcept:
        if self.form != NULL:
            FORM_OnBeforeClosePage(self.handle, self.form)
            self.form = NULL

    def draw(self, Surface surface not None, token, *, bint annotations):
        """Return False if PDFium fails. Raises OperationCancelled."""
        cdef Pause pause = Pause(1, need_to_pause, flag_of(token))
        cdef int flags = surface.flags | (FPDF_ANNOT if annotations else 0)
        cdef int status
        with nogil:
            status = FPDF_RenderPageBitmap_Start(
                surface.bitmap, self.handle, surface.left, surface.top, surface.width,
                surface.height, surface.turns, flags, &pause,
            )
            FPDF_RenderPage_Close(self.handle)
        token.throw_if_cancelled()
        return status == FPDF_RENDER_DONE

    def draw_fields(self, Surface surface not None, *, bint annotations):
        cdef int flags = surface.flags | (FPDF_ANNOT if annotations else 0)
        with nogil:
            FPDF_FFLDraw(
                self.form, surface.bitmap, self.handle, surface.left, surface.top, surface.width,
                surface.height, surface.turns, flags,
            )
        self.release_fields()

    def text(self):
        """All that lies inside its visible box, as PDFium gives it."""
        cdef Rect box = self.visible
        cdef void* text = FPDFText_LoadPage(self.handle)
        cdef int count
        try:
            count = FPDFText_GetBoundedText(text, box.left, box.top, box.right, box.bottom, NULL, 0)
            # That counts characters, but it copies UTF-16 units, of which one may take two.
            units = bytearray(4 * count + 2)
            FPDFText_GetBoundedText(
                text, box.left, box.top, box.right, box.bottom, <char*>units, 2 * count + 1
            )
        finally:
            FPDFText_ClosePage(text)
        return units.decode("utf-16-le", "replace").rstrip("\0")

    def borrowed_fonts(self):
        """The names of the fonts that visible text is in, and for which PDFium has no program."""
        names = {}
        visit_page(self.handle, note_borrowed_font, names)
        return set(names.values())

    def has_undecodable_image(self):
        """It decodes each of them again."""
        failures = []
        visit_page(self.handle, note_undecodable_image, failures)
        return bool(failures)


@cython.final
cdef class Surface:
    """A canvas as PDFium sees it, and where on it a page goes."""

    cdef object canvas
    cdef void* bitmap
    cdef int left, top, width, height  # of the whole page
    cdef int turns
    cdef int flags

    def __cinit__(self, canvas, tuple area, int turns, bint is_draft):
        """`area` is the page's (left, top, width, height), which may reach past the canvas."""
        cdef void* pixels = <void*><uintptr_t>canvas.address
        self.canvas, self.turns = canvas, turns
        self.left, self.top, self.width, self.height = area
        self.flags = NO_ANTIALIASING if is_draft else 0
        self.bitmap = FPDFBitmap_CreateEx(
            canvas.width, canvas.height, FPDFBitmap_BGRA, pixels, canvas.width * 4
        )

    def __dealloc__(self):
        FPDFBitmap_Destroy(self.bitmap)
