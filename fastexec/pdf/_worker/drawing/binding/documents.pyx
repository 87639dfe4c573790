# A document as PDFium has it open.

class LoadError(Exception):
    """Its argument is PDFium's error code."""


@cython.final
cdef class LoadedPdf:
    cdef void* handle
    cdef object contents  # PDFium borrows its data
    cdef void* form  # made for the first page that has a field
    cdef object form_callbacks  # must outlive that
    cdef LoadedPage latest_page
    cdef readonly int page_count
    cdef readonly bint was_repaired
    cdef readonly bint is_xfa

    def __cinit__(self, contents, bytes password):
        """Raises LoadError."""
        cdef bytes data = contents.data
        self.contents = contents
        if contents.path is not None:
            self.handle = FPDF_LoadDocument(os.fsencode(contents.path), password)
        else:
            self.handle = FPDF_LoadMemDocument64(<const char*>data, len(data), password)
        if self.handle == NULL:
            raise LoadError(FPDF_GetLastError())
        self.page_count = FPDF_GetPageCount(self.handle)
        self.was_repaired = not FPDF_DocumentHasValidCrossReferenceTable(self.handle)
        self.is_xfa = FPDF_GetFormType(self.handle) == FORMTYPE_XFA_FULL

    def close(self):
        self.release_page()
        FPDFDOC_ExitFormFillEnvironment(self.form)
        FPDF_CloseDocument(self.handle)
        self.form = self.handle = NULL

    def size_of(self, int number):
        """In the page's own units, or None if it is missing."""
        cdef Size size
        if not FPDF_GetPageSizeByIndexF(self.handle, number - 1, &size):
            return None
        return size.width, size.height

    def load_page(self, int number):
        """The page, or None if it is missing. It is open until the next is loaded."""
        cdef void* handle
        with nogil:
            handle = FPDF_LoadPage(self.handle, number - 1)
        # Only now, since PDFium drops a font and its glyphs when no open page uses it.
        self.release_page()
        if handle != NULL:
            self.latest_page = LoadedPage.__new__(LoadedPage)
            self.latest_page.open(self, handle)
        return self.latest_page

    cpdef release_page(self):
        """Close the page that was loaded last."""
        if self.latest_page is not None:
            self.latest_page.close()
            self.latest_page = None

    cdef void* get_form(self) except? NULL:
        """Even without /AcroForm: a file can have filled fields and no such entry."""
        if self.form_callbacks is None:
            self.form_callbacks = pypdfium2_raw.FPDF_FORMFILLINFO(version=2)
            callbacks = <void*><uintptr_t>ctypes.addressof(self.form_callbacks)
            self.form = FPDFDOC_InitFormFillEnvironment(self.handle, callbacks)
        return self.form
