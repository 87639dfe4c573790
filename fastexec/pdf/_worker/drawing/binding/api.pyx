# The parts of PDFium's C API that we call. pypdfium2 ships the library, but no headers.

cdef struct Size:
    float width
    float height


cdef struct Rect:
    float left
    float top
    float right
    float bottom


cdef struct Matrix:
    float a
    float b
    float c
    float d
    float e
    float f


cdef struct Pause:
    int version
    int (*need_to_pause)(Pause*) noexcept nogil
    const CancelFlag* flag


cdef struct Settings:  # of the library, or of a document's forms. We leave all but the version 0.
    int version
    size_t[64] unused


cdef struct FontCallbacks:
    int version
    void* release
    void* list_fonts
    void* (*map_font)(void*, int, int, int, int, const char*, int*) noexcept nogil
    void* get_font
    unsigned long (*read_font)(void*, void*, unsigned int, char*, unsigned long) noexcept nogil
    unsigned long (*name_font)(void*, void*, char*, unsigned long) noexcept nogil
    void* get_charset
    void (*release_font)(void*, void*) noexcept nogil


cdef enum:  # tests/pdf/test_binding.py compares these with pypdfium2's
    FPDF_ERR_PASSWORD = 4
    FPDF_ERR_SECURITY = 5
    FPDF_ANNOT = 1
    FPDF_ANNOT_WIDGET = 20
    FPDF_ANNOT_FLAG_HIDDEN = 2
    FPDF_RENDER_DONE = 2
    FPDF_RENDER_NO_SMOOTHTEXT = 4096
    FPDF_RENDER_NO_SMOOTHPATH = 16384
    FPDF_RENDER_NO_SMOOTHIMAGE = 8192
    FPDF_PAGEOBJ_TEXT = 1
    FPDF_PAGEOBJ_IMAGE = 3
    FPDF_PAGEOBJ_FORM = 5
    FPDF_TEXTRENDERMODE_INVISIBLE = 3
    FPDF_TEXTRENDERMODE_FILL_CLIP = 4
    FPDF_SEGMENT_MOVETO = 2
    FPDF_SEGMENT_LINETO = 0
    FPDFBitmap_Gray = 1
    FPDFBitmap_BGR = 2
    FPDFBitmap_BGRx = 3
    FPDFBitmap_BGRA = 4
    FORMTYPE_XFA_FULL = 2

cdef void (*FPDF_InitLibraryWithConfig)(Settings* settings) noexcept nogil
cdef void (*FPDF_DestroyLibrary)() noexcept nogil
cdef void (*FPDF_SetSystemFontInfo)(FontCallbacks* callbacks) noexcept nogil
cdef void* (*FPDF_LoadDocument)(const char* path, const char* password) noexcept nogil
cdef void* (*FPDF_LoadMemDocument64)(
    const void* data, size_t size, const char* password
) noexcept nogil
cdef unsigned long (*FPDF_GetLastError)() noexcept nogil
cdef int (*FPDF_DocumentHasValidCrossReferenceTable)(void* document) noexcept nogil
cdef int (*FPDF_GetPageCount)(void* document) noexcept nogil
cdef int (*FPDF_GetFormType)(void* document) noexcept nogil
cdef int (*FPDF_GetPageSizeByIndexF)(void* document, int index, Size* size) noexcept nogil
cdef void (*FPDF_CloseDocument)(void* document) noexcept nogil
cdef void* (*FPDFDOC_InitFormFillEnvironment)(void* document, void* callbacks) noexcept nogil
cdef void (*FPDFDOC_ExitFormFillEnvironment)(void* form) noexcept nogil
cdef void (*FORM_OnAfterLoadPage)(void* page, void* form) noexcept nogil
cdef void (*FORM_OnBeforeClosePage)(void* page, void* form) noexcept nogil
cdef void (*FPDF_FFLDraw)(void*, void*, void*, int, int, int, int, int, int) noexcept nogil
cdef void* (*FPDF_LoadPage)(void* document, int index) noexcept nogil
cdef void (*FPDF_ClosePage)(void* page) noexcept nogil
cdef float (*FPDF_GetPageWidthF)(void* page) noexcept nogil
cdef float (*FPDF_GetPageHeightF)(void* page) noexcept nogil
cdef int (*FPDF_GetPageBoundingBox)(void* page, Rect* box) noexcept nogil
cdef int (*FPDFPage_GetRotation)(void* page) noexcept nogil
cdef int (*FPDFPage_HasTransparency)(void* page) noexcept nogil
cdef int (*FPDFPage_GetAnnotCount)(void* page) noexcept nogil
cdef void* (*FPDFPage_GetAnnot)(void* page, int index) noexcept nogil
cdef void (*FPDFPage_CloseAnnot)(void* annotation) noexcept nogil
cdef int (*FPDFAnnot_GetSubtype)(void* annotation) noexcept nogil
cdef int (*FPDFAnnot_SetFlags)(void* annotation, int flags) noexcept nogil
cdef void* (*FPDFBitmap_CreateEx)(int, int, int format, void* pixels, int stride) noexcept nogil
cdef int (*FPDFBitmap_GetWidth)(void* bitmap) noexcept nogil
cdef int (*FPDFBitmap_GetHeight)(void* bitmap) noexcept nogil
cdef int (*FPDFBitmap_GetStride)(void* bitmap) noexcept nogil
cdef int (*FPDFBitmap_GetFormat)(void* bitmap) noexcept nogil
cdef void* (*FPDFBitmap_GetBuffer)(void* bitmap) noexcept nogil
cdef void (*FPDFBitmap_Destroy)(void* bitmap) noexcept nogil
cdef int (*FPDF_RenderPageBitmap_Start)(
    void*, void*, int, int, int, int, int, int, Pause*
) noexcept nogil
cdef void (*FPDF_RenderPage_Close)(void* page) noexcept nogil
cdef void* (*FPDFText_LoadPage)(void* page) noexcept nogil
cdef void (*FPDFText_ClosePage)(void* text) noexcept nogil
cdef int (*FPDFText_GetBoundedText)(
    void*, double, double, double, double, void*, int
) noexcept nogil
cdef int (*FPDFPage_CountObjects)(void* page) noexcept nogil
cdef void* (*FPDFPage_GetObject)(void* page, int index) noexcept nogil
cdef int (*FPDFFormObj_CountObjects)(void* form) noexcept nogil
cdef void* (*FPDFFormObj_GetObject)(void* form, unsigned long index) noexcept nogil
cdef int (*FPDFPageObj_GetType)(void* item) noexcept nogil
cdef int (*FPDFPageObj_SetIsActive)(void* item, int is_active) noexcept nogil
cdef int (*FPDFPageObj_HasTransparency)(void* item) noexcept nogil
cdef int (*FPDFPageObj_GetMatrix)(void* item, Matrix* matrix) noexcept nogil
cdef int (*FPDFPageObj_GetFillColor)(
    void*, uint32_t*, uint32_t*, uint32_t*, uint32_t*
) noexcept nogil
cdef void* (*FPDFPageObj_GetClipPath)(void* item) noexcept nogil
cdef int (*FPDFClipPath_CountPaths)(void* clip) noexcept nogil
cdef int (*FPDFClipPath_CountPathSegments)(void* clip, int path) noexcept nogil
cdef void* (*FPDFClipPath_GetPathSegment)(void* clip, int path, int index) noexcept nogil
cdef int (*FPDFPathSegment_GetPoint)(void* segment, float* x, float* y) noexcept nogil
cdef int (*FPDFPathSegment_GetType)(void* segment) noexcept nogil
cdef int (*FPDFTextObj_GetTextRenderMode)(void* text) noexcept nogil
cdef void* (*FPDFTextObj_GetFont)(void* text) noexcept nogil
cdef int (*FPDFFont_GetIsEmbedded)(void* font) noexcept nogil
cdef size_t (*FPDFFont_GetBaseFontName)(void* font, char* name, size_t room) noexcept nogil
cdef int (*FPDFImageObj_GetImagePixelSize)(
    void* image, uint32_t* width, uint32_t* height
) noexcept nogil
cdef unsigned long (*FPDFImageObj_GetImageDataRaw)(
    void*, void* data, unsigned long room
) noexcept nogil
cdef void* (*FPDFImageObj_GetBitmap)(void* image) noexcept nogil
cdef void* (*FPDFPage_GetThumbnailAsBitmap)(void* page) noexcept nogil
cdef void (*FPDFPage_SetCropBox)(void* page, float, float, float, float) noexcept nogil
cdef void (*FPDF_RenderPageBitmapWithMatrix)(void*, void*, Matrix*, Rect* clip, int) noexcept nogil
cdef int (*FPDFText_CountChars)(void* text) noexcept nogil
cdef uint32_t (*FPDFText_GetUnicode)(void* text, int index) noexcept nogil
cdef int (*FPDFText_GetLooseCharBox)(void* text, int index, Rect* box) noexcept nogil


# Importing pypdfium2 would cost a worker more time than a page does.
cdef void* library = dlopen(os.fsencode(pdfium_file("libpdfium.so")), RTLD_NOW)


cdef int bind(void* pointer, str name) except -1:
    cdef void* function = NULL if library == NULL else dlsym(library, name.encode())
    if function == NULL:  # this pypdfium2 was built to use a library that lies elsewhere
        import ctypes

        import pypdfium2_raw

        address = ctypes.cast(getattr(pypdfium2_raw, name), ctypes.c_void_p).value
        function = <void*><uintptr_t>address
    (<void**>pointer)[0] = function
    return 0


bind(&FPDF_InitLibraryWithConfig, "FPDF_InitLibraryWithConfig")
bind(&FPDF_DestroyLibrary, "FPDF_DestroyLibrary")
bind(&FPDF_SetSystemFontInfo, "FPDF_SetSystemFontInfo")
bind(&FPDF_LoadDocument, "FPDF_LoadDocument")
bind(&FPDF_LoadMemDocument64, "FPDF_LoadMemDocument64")
bind(&FPDF_GetLastError, "FPDF_GetLastError")
bind(&FPDF_DocumentHasValidCrossReferenceTable, "FPDF_DocumentHasValidCrossReferenceTable")
bind(&FPDF_GetPageCount, "FPDF_GetPageCount")
bind(&FPDF_GetFormType, "FPDF_GetFormType")
bind(&FPDF_GetPageSizeByIndexF, "FPDF_GetPageSizeByIndexF")
bind(&FPDF_CloseDocument, "FPDF_CloseDocument")
bind(&FPDFDOC_InitFormFillEnvironment, "FPDFDOC_InitFormFillEnvironment")
bind(&FPDFDOC_ExitFormFillEnvironment, "FPDFDOC_ExitFormFillEnvironment")
bind(&FORM_OnAfterLoadPage, "FORM_OnAfterLoadPage")
bind(&FORM_OnBeforeClosePage, "FORM_OnBeforeClosePage")
bind(&FPDF_FFLDraw, "FPDF_FFLDraw")
bind(&FPDF_LoadPage, "FPDF_LoadPage")
bind(&FPDF_ClosePage, "FPDF_ClosePage")
bind(&FPDF_GetPageWidthF, "FPDF_GetPageWidthF")
bind(&FPDF_GetPageHeightF, "FPDF_GetPageHeightF")
bind(&FPDF_GetPageBoundingBox, "FPDF_GetPageBoundingBox")
bind(&FPDFPage_GetRotation, "FPDFPage_GetRotation")
bind(&FPDFPage_HasTransparency, "FPDFPage_HasTransparency")
bind(&FPDFPage_GetAnnotCount, "FPDFPage_GetAnnotCount")
bind(&FPDFPage_GetAnnot, "FPDFPage_GetAnnot")
bind(&FPDFPage_CloseAnnot, "FPDFPage_CloseAnnot")
bind(&FPDFAnnot_GetSubtype, "FPDFAnnot_GetSubtype")
bind(&FPDFAnnot_SetFlags, "FPDFAnnot_SetFlags")
bind(&FPDFBitmap_CreateEx, "FPDFBitmap_CreateEx")
bind(&FPDFBitmap_GetWidth, "FPDFBitmap_GetWidth")
bind(&FPDFBitmap_GetHeight, "FPDFBitmap_GetHeight")
bind(&FPDFBitmap_GetStride, "FPDFBitmap_GetStride")
bind(&FPDFBitmap_GetFormat, "FPDFBitmap_GetFormat")
bind(&FPDFBitmap_GetBuffer, "FPDFBitmap_GetBuffer")
bind(&FPDFBitmap_Destroy, "FPDFBitmap_Destroy")
bind(&FPDF_RenderPageBitmap_Start, "FPDF_RenderPageBitmap_Start")
bind(&FPDF_RenderPage_Close, "FPDF_RenderPage_Close")
bind(&FPDFText_LoadPage, "FPDFText_LoadPage")
bind(&FPDFText_ClosePage, "FPDFText_ClosePage")
bind(&FPDFText_GetBoundedText, "FPDFText_GetBoundedText")
bind(&FPDFPage_CountObjects, "FPDFPage_CountObjects")
bind(&FPDFPage_GetObject, "FPDFPage_GetObject")
bind(&FPDFFormObj_CountObjects, "FPDFFormObj_CountObjects")
bind(&FPDFFormObj_GetObject, "FPDFFormObj_GetObject")
bind(&FPDFPageObj_GetType, "FPDFPageObj_GetType")
bind(&FPDFPageObj_SetIsActive, "FPDFPageObj_SetIsActive")
bind(&FPDFPageObj_HasTransparency, "FPDFPageObj_HasTransparency")
bind(&FPDFPageObj_GetMatrix, "FPDFPageObj_GetMatrix")
bind(&FPDFPageObj_GetFillColor, "FPDFPageObj_GetFillColor")
bind(&FPDFPageObj_GetClipPath, "FPDFPageObj_GetClipPath")
bind(&FPDFClipPath_CountPaths, "FPDFClipPath_CountPaths")
bind(&FPDFClipPath_CountPathSegments, "FPDFClipPath_CountPathSegments")
bind(&FPDFClipPath_GetPathSegment, "FPDFClipPath_GetPathSegment")
bind(&FPDFPathSegment_GetPoint, "FPDFPathSegment_GetPoint")
bind(&FPDFPathSegment_GetType, "FPDFPathSegment_GetType")
bind(&FPDFTextObj_GetTextRenderMode, "FPDFTextObj_GetTextRenderMode")
bind(&FPDFTextObj_GetFont, "FPDFTextObj_GetFont")
bind(&FPDFFont_GetIsEmbedded, "FPDFFont_GetIsEmbedded")
bind(&FPDFFont_GetBaseFontName, "FPDFFont_GetBaseFontName")
bind(&FPDFImageObj_GetImagePixelSize, "FPDFImageObj_GetImagePixelSize")
bind(&FPDFImageObj_GetImageDataRaw, "FPDFImageObj_GetImageDataRaw")
bind(&FPDFImageObj_GetBitmap, "FPDFImageObj_GetBitmap")
bind(&FPDFPage_GetThumbnailAsBitmap, "FPDFPage_GetThumbnailAsBitmap")
bind(&FPDFPage_SetCropBox, "FPDFPage_SetCropBox")
bind(&FPDF_RenderPageBitmapWithMatrix, "FPDF_RenderPageBitmapWithMatrix")
bind(&FPDFText_CountChars, "FPDFText_CountChars")
bind(&FPDFText_GetUnicode, "FPDFText_GetUnicode")
bind(&FPDFText_GetLooseCharBox, "FPDFText_GetLooseCharBox")
