"""Finding the resources that a content stream names. Parsing it would take as long as PDFium does.

What it finds may also lie inside a string.
"""

from libc.string cimport memchr


def find_uses(bytes content):
    """Each (name, operator) once, in order, as for "/F1 12 Tf" or "/Im1 Do"."""
    cdef const char* cursor = content
    cdef const char* end = cursor + len(content)  # it points to a NUL, which stops every skip
    cdef const char* name
    cdef const char* name_end
    cdef const char* operator
    cdef dict found = {}
    while (name := <const char*>memchr(cursor, c"/", end - cursor)) != NULL:
        name_end = name + 1
        while name_end < end and not is_space(name_end[0]) and not is_delimiter(name_end[0]):
            name_end += 1
        cursor = operator = skip_spaces(name_end)
        while c"0" <= operator[0] <= c"9" or operator[0] in b"+-.":
            operator += 1
        cursor = operator = skip_spaces(operator)
        while c"a" <= cursor[0] | 32 <= c"z":
            cursor += 1
        if 2 <= cursor - operator:
            found[name[:name_end - name], operator[:min(cursor - operator, 3)]] = None
    return list(found)


def may_have_inline_image(bytes content):
    cdef const char* data = content
    cdef Py_ssize_t index
    cdef char found = False
    for index in range(len(content)):  # with no early exit, the compiler vectorises it
        found |= (data[index] == c"B") & (data[index + 1] == c"I")
    return found != 0


cdef inline bint is_space(char byte) noexcept:
    return byte == c" " or c"\t" <= byte <= c"\r"


cdef inline bint is_delimiter(char byte) noexcept:
    return byte in b"/<>[]()%"


cdef inline const char* skip_spaces(const char* cursor) noexcept:
    while is_space(cursor[0]):
        cursor += 1
    return cursor
