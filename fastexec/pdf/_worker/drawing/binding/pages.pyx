# A parsed page, and the drawing of it.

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
    cdef readonly bint is_media_box

    cdef int open(self, LoadedPdf document, void* handle, bint is_media_box) except -1:
        self.document, self.handle, self.is_media_box = document, handle, is_media_box
        document.open_pages.add(self)
        self.size = FPDF_GetPageWidthF(handle), FPDF_GetPageHeightF(handle)
        self.rotation = 90 * FPDFPage_GetRotation(handle)
        FPDF_GetPageBoundingBox(handle, &self.visible)
        return 0

    def close(self):
        self.document.open_pages.discard(self)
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
        cdef View view = surface.view
        with nogil:
            status = FPDF_RenderPageBitmap_Start(
                surface.bitmap, self.handle, -view.left, -view.top, view.page_width,
                view.page_height, view.turns, flags, &pause,
            )
            FPDF_RenderPage_Close(self.handle)
        token.throw_if_cancelled()
        return status == FPDF_RENDER_DONE

    def draw_through(self, Surface surface not None, int side, *, bint annotations):
        """Like draw(), by way of a corner of a bitmap of this side. It cannot be cancelled.

        PDFium decodes a JPEG with no more detail than its bitmap could hold, which would blur a
        small part of a page. The rest of this bitmap is never touched, and so takes no memory.
        """
        cdef View view = surface.view
        cdef int flags = surface.flags | (FPDF_ANNOT if annotations else 0)
        cdef Matrix matrix = upright_to_view(self, view)
        cdef Rect clip = Rect(0, 0, view.width, view.height)
        cdef void* large = FPDFBitmap_CreateEx(
            max(side, view.width), max(side, view.height), FPDFBitmap_BGRA, NULL, 0
        )
        if large == NULL:
            raise MemoryError()
        with nogil:
            copy_corner(large, surface.bitmap, view.width, view.height)
            FPDF_RenderPageBitmapWithMatrix(large, self.handle, &matrix, &clip, flags)
            copy_corner(surface.bitmap, large, view.width, view.height)
            FPDFBitmap_Destroy(large)

    def draw_fields(self, Surface surface not None, *, bint annotations):
        cdef int flags = surface.flags | (FPDF_ANNOT if annotations else 0)
        cdef View view = surface.view
        with nogil:
            FPDF_FFLDraw(
                self.form, surface.bitmap, self.handle, -view.left, -view.top, view.page_width,
                view.page_height, view.turns, flags,
            )
        self.release_fields()

    def box_shown(self, View view not None):
        """The (left, bottom, right, top) of it that the view shows."""
        if (view.width, view.height) == (view.page_width, view.page_height):
            return self.box
        cdef Matrix m = page_to_view(self, view)
        xs, ys = (-m.e, view.width - m.e), (-m.f, view.height - m.f)
        if m.a == 0:
            xs, ys = sorted([y / m.b for y in ys]), sorted([x / m.c for x in xs])
        else:
            xs, ys = sorted([x / m.a for x in xs]), sorted([y / m.d for y in ys])
        return xs[0], ys[0], xs[1], ys[1]

    def words(self, View view not None):
        return read_words(self, view)

    def text(self, View view):
        """All that lies inside the view or else the page, as PDFium gives it."""
        cdef Rect box
        shown = self.box if view is None else self.box_shown(view)
        box.left, box.bottom, box.right, box.top = shown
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

    def thumbnail(self):
        """Its /Thumb image, with pixels as they are decoded: a bilevel one's stay packed."""
        with nogil:
            handle = FPDFPage_GetThumbnailAsBitmap(self.handle)
        return None if handle == NULL else bitmap_of(handle)

    def has_undecodable_image(self):
        """It decodes each of them again."""
        failures = []
        visit_page(self.handle, note_undecodable_image, failures)
        return bool(failures)
