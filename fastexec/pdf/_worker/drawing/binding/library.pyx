# Starting PDFium, and passing its requests for fonts on to Python.

cdef Settings library_settings
cdef FontCallbacks font_callbacks
cdef object font_mapper


def start_library(mapper):
    """No document may be open. `mapper` is a FontMapper."""
    global font_mapper
    library_settings.version = 2
    # Also at first: in a fork of a program that uses PDFium, it has that program's fonts.
    FPDF_DestroyLibrary()
    FPDF_InitLibraryWithConfig(&library_settings)
    font_mapper = mapper
    font_callbacks.version = 2
    font_callbacks.map_font = map_font
    font_callbacks.read_font = read_font
    font_callbacks.name_font = name_font
    font_callbacks.release_font = release_font
    FPDF_SetSystemFontInfo(&font_callbacks)


cdef void* map_font(
    void* callbacks, int weight, int is_italic, int charset, int pitch, const char* name, int* exact
) noexcept with gil:
    return <void*><uintptr_t>font_mapper.map_font(name, weight, is_italic != 0, charset)


cdef unsigned long read_font(
    void* callbacks, void* font, unsigned int table, char* buffer, unsigned long room
) noexcept with gil:
    target = memoryview(b"")
    if buffer != NULL:
        target = PyMemoryView_FromMemory(buffer, room, PyBUF_WRITE)
    return font_mapper.read_font(<uintptr_t>font, table, target)


cdef unsigned long name_font(
    void* callbacks, void* font, char* buffer, unsigned long room
) noexcept with gil:
    cdef bytes name = font_mapper.name_font(<uintptr_t>font)
    cdef size_t size = len(name) + 1
    if buffer != NULL and room >= size:
        memcpy(buffer, <const char*>name, size)
    return size


cdef void release_font(void* callbacks, void* font) noexcept nogil:
    pass
