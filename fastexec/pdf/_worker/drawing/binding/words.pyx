# A page's words, and where they are on its image.

cdef enum:
    BROKEN_WORD = 2  # PDFium's stand-in for a hyphen and the line break after it


cdef list read_words(LoadedPage page, View view):
    """(text, left, top, right, bottom, line), cut to the image, with each one's x on the page."""
    cdef Matrix to_image = page_to_view(page, view)
    cdef void* text = FPDFText_LoadPage(page.handle)
    cdef int count = FPDFText_CountChars(text)
    cdef list words = []
    cdef list characters = []
    cdef int line = 0
    cdef Rect box, one
    cdef uint32_t code
    cdef int index
    try:
        for index in range(count + 1):
            code = FPDFText_GetUnicode(text, index) if index < count else c"\n"
            is_space = code != BROKEN_WORD and (code < 32 or Py_UNICODE_ISSPACE(code))
            if not is_space and code <= 0x10FFFF and FPDFText_GetLooseCharBox(text, index, &one):
                box = joined(box, one) if characters else one
                characters.append("-" if code == BROKEN_WORD else chr(code))
            if characters and (is_space or code == BROKEN_WORD):
                add_word(words, "".join(characters), box, to_image, view, line)
                characters.clear()
            line += code in (c"\n", BROKEN_WORD)
    finally:
        FPDFText_ClosePage(text)
    return words


cdef inline Rect joined(Rect a, Rect b) noexcept nogil:
    return Rect(
        min(a.left, b.left), max(a.top, b.top), max(a.right, b.right), min(a.bottom, b.bottom)
    )


cdef int add_word(list words, str text, Rect box, Matrix to_image, View view, int line) except -1:
    cdef Point a = map_point(to_image, box.left, box.top)
    cdef Point b = map_point(to_image, box.right, box.bottom)
    cdef double left = max(floor(min(a.x, b.x)), 0)
    cdef double top = max(floor(min(a.y, b.y)), 0)
    cdef double right = min(ceil(max(a.x, b.x)), view.width)
    cdef double bottom = min(ceil(max(a.y, b.y)), view.height)
    if left < right and top < bottom:
        if not text.isascii():  # a character from a font's map may come as a pair of surrogates
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        words.append((text, <int>left, <int>top, <int>right, <int>bottom, line, box.left))
    return 0
