"""Walks over a page's objects. There can be a million, which is too many for ctypes."""

from libc.limits cimport INT_MAX
from libc.stdint cimport uintptr_t

import ctypes

import pypdfium2_raw as pdfium

ctypedef int (*IntOf)(void* subject) noexcept nogil
ctypedef int (*SetActive)(void* item, int active) noexcept nogil
ctypedef int (*SizeOf)(void* image, unsigned int* width, unsigned int* height) noexcept nogil
ctypedef size_t (*NameOf)(void* font, char* name, size_t room) noexcept nogil
ctypedef void (*Destroy)(void* subject) noexcept nogil
ctypedef void* (*PartOf)(void* subject) noexcept nogil
ctypedef void* (*PageObjectAt)(void* page, int index) noexcept nogil
ctypedef void* (*FormObjectAt)(void* form, unsigned long index) noexcept nogil


cdef void* address_of(pointer) except? NULL:
    return <void*><uintptr_t>(ctypes.cast(pointer, ctypes.c_void_p).value or 0)


cdef IntOf count_page_objects = <IntOf>address_of(pdfium.FPDFPage_CountObjects)
cdef PageObjectAt page_object_at = <PageObjectAt>address_of(pdfium.FPDFPage_GetObject)
cdef IntOf count_form_objects = <IntOf>address_of(pdfium.FPDFFormObj_CountObjects)
cdef FormObjectAt form_object_at = <FormObjectAt>address_of(pdfium.FPDFFormObj_GetObject)
cdef IntOf type_of = <IntOf>address_of(pdfium.FPDFPageObj_GetType)
cdef IntOf render_mode_of = <IntOf>address_of(pdfium.FPDFTextObj_GetTextRenderMode)
cdef PartOf font_of = <PartOf>address_of(pdfium.FPDFTextObj_GetFont)
cdef IntOf is_embedded = <IntOf>address_of(pdfium.FPDFFont_GetIsEmbedded)
cdef NameOf read_font_name = <NameOf>address_of(pdfium.FPDFFont_GetBaseFontName)
cdef PartOf decode_image = <PartOf>address_of(pdfium.FPDFImageObj_GetBitmap)
cdef Destroy destroy_bitmap = <Destroy>address_of(pdfium.FPDFBitmap_Destroy)
cdef SizeOf read_pixel_size = <SizeOf>address_of(pdfium.FPDFImageObj_GetImagePixelSize)
cdef SetActive set_active = <SetActive>address_of(pdfium.FPDFPageObj_SetIsActive)

ctypedef int (*Visit)(void* item, int kind, findings) except -1

cdef int IMAGE = pdfium.FPDF_PAGEOBJ_IMAGE
cdef int TEXT = pdfium.FPDF_PAGEOBJ_TEXT
cdef int FORM = pdfium.FPDF_PAGEOBJ_FORM
cdef int INVISIBLE = pdfium.FPDF_TEXTRENDERMODE_INVISIBLE
cdef int FIRST_CLIPPING_MODE = pdfium.FPDF_TEXTRENDERMODE_FILL_CLIP


def find_images(page, long long fewest_pixels):
    """(index, width, height) for each top-level image that is so large, and no text clips."""
    cdef void* handle = address_of(page)
    cdef unsigned int width, height
    cdef int index, kind
    images = []
    for index in range(count_page_objects(handle)):
        item = page_object_at(handle, index)
        kind = type_of(item)
        if kind == TEXT and render_mode_of(item) >= FIRST_CLIPPING_MODE:
            break
        if kind == IMAGE and read_pixel_size(item, &width, &height):
            if <long long>width * height >= fewest_pixels:
                images.append((index, width, height))
    return images


def show_only(page, int start, int stop=INT_MAX):
    """Have PDFium draw these of the page's top-level objects, and no others."""
    cdef void* handle = address_of(page)
    cdef int index
    for index in range(count_page_objects(handle)):
        set_active(page_object_at(handle, index), start <= index < stop)


def borrowed_fonts(page):
    """The names of the fonts that visible text is in, and for which PDFium has no program."""
    names = set()
    visit_page(page, note_borrowed_font, names)
    return names


def has_undecodable_image(page):
    """It decodes each of them again."""
    failures = []
    visit_page(page, note_undecodable_image, failures)
    return bool(failures)


cdef int visit_page(page, Visit visit, findings) except -1:
    cdef void* handle = address_of(page)
    cdef int index
    for index in range(count_page_objects(handle)):
        visit_object(page_object_at(handle, index), visit, findings)
    return 0


cdef int visit_object(void* item, Visit visit, findings) except -1:
    cdef int kind = type_of(item)
    cdef int index
    if kind != FORM:
        return visit(item, kind, findings)
    for index in range(count_form_objects(item)):  # PDFium limits their depth
        visit_object(form_object_at(item, index), visit, findings)
    return 0


cdef int note_borrowed_font(void* item, int kind, names) except -1:
    cdef char[256] name
    if kind == TEXT and is_embedded(font_of(item)) == 0 and render_mode_of(item) != INVISIBLE:
        name[0] = 0  # it stays so if the name is too long
        read_font_name(font_of(item), name, sizeof(name))
        (<set>names).add(<bytes>name)
    return 0


cdef int note_undecodable_image(void* item, int kind, failures) except -1:
    cdef void* bitmap
    if kind == IMAGE and not failures:
        if (bitmap := decode_image(item)) == NULL:
            failures.append(True)
        destroy_bitmap(bitmap)
    return 0
