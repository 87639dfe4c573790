# A document as PDFium has it open.

class LoadError(Exception):
    def __init__(self, code):
        self.needs_password = code == FPDF_ERR_PASSWORD
        self.has_unknown_encryption = code == FPDF_ERR_SECURITY


@cython.final
cdef class LoadedPdf:
    cdef void* handle
    cdef object contents  # PDFium borrows its data
    cdef void* form  # made for the first page that has a field
    cdef Settings form_settings  # must outlive that
    cdef set open_pages
    cdef readonly int page_count
    cdef readonly bint was_repaired
    cdef readonly bint is_xfa

    def __cinit__(self, contents, bytes password):
        """Raises LoadError."""
        cdef bytes data = contents.data
        self.contents, self.open_pages = contents, set()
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
        for page in list(self.open_pages):
            page.close()
        FPDFDOC_ExitFormFillEnvironment(self.form)
        FPDF_CloseDocument(self.handle)
        self.form = self.handle = NULL

    def size_of(self, int number):
        """In the page's own units, or None if it is missing."""
        cdef Size size
        if not FPDF_GetPageSizeByIndexF(self.handle, number - 1, &size):
            return None
        return size.width, size.height

    def load_page(self, int number, bint is_media_box):
        """The page, or None if it is missing. Once a page has been its MediaBox, it stays so."""
        cdef void* handle
        with nogil:
            handle = FPDF_LoadPage(self.handle, number - 1)
        if handle == NULL:
            return None
        cdef LoadedPage page = LoadedPage.__new__(LoadedPage)
        page.open(self, handle, is_media_box)
        if is_media_box:
            cropped = page.box
            FPDFPage_SetCropBox(handle, 0, 0, 0, 0)  # PDFium ignores an empty one
            page.open(self, handle, True)
            if page.box != cropped:  # parsing has cut its shadings to the old box
                page.close()
                return self.load_page(number, True)
        return page

    cdef void* get_form(self) except? NULL:
        """Even without /AcroForm: a file can have filled fields and no such entry."""
        if not self.form_settings.version:
            self.form_settings.version = 2
            self.form = FPDFDOC_InitFormFillEnvironment(self.handle, &self.form_settings)
        return self.form
