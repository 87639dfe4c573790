# Which pixels PDFium gives to an upright image.
#
# It rounds outwards, after arithmetic in single precision. So that is repeated here step by step:
# an error in the last place can move an edge by a pixel.

cdef float FARTHEST = 1e6  # a larger coordinate might overflow


cdef struct Point:
    float x
    float y


cdef struct Clip:
    bint is_rectangle
    int left
    int top
    int right
    int bottom


cdef inline Point map_point(Matrix m, float x, float y) noexcept nogil:
    return Point(x * m.a + y * m.c + m.e, x * m.b + y * m.d + m.f)


cdef Matrix product(Matrix first, Matrix m) noexcept nogil:
    cdef Point origin = map_point(m, first.e, first.f)
    return Matrix(
        first.a * m.a + first.b * m.c, first.a * m.b + first.b * m.d,
        first.c * m.a + first.d * m.c, first.c * m.b + first.d * m.d,
        origin.x, origin.y,
    )


cdef Matrix page_to_view(LoadedPage page, View view) except *:
    cdef Rect box = page.visible
    cdef Matrix[4] upright = [
        Matrix(1, 0, 0, 1, -box.left, -box.bottom),
        Matrix(0, -1, 1, 0, -box.bottom, box.right),
        Matrix(-1, 0, 0, -1, box.right, box.top),
        Matrix(0, 1, -1, 0, box.top, -box.left),
    ]
    return product(upright[page.rotation // 90], displayed_to_view(page, view))


cdef Matrix upright_to_view(LoadedPage page, View view) except *:
    """From the page as it is displayed, with y running down."""
    return product(Matrix(1, 0, 0, -1, 0, page.size[1]), displayed_to_view(page, view))


cdef Matrix displayed_to_view(LoadedPage page, View view) except *:
    cdef float across = page.size[0]
    cdef float up = page.size[1]
    cdef float width = view.page_width
    cdef float height = view.page_height
    cdef float left = -view.left
    cdef float top = -view.top
    cdef Matrix[4] turned = [
        Matrix(width / across, 0, 0, -height / up, left, top + height),
        Matrix(0, height / across, width / up, 0, left, top),
        Matrix(-width / across, 0, 0, height / up, left + width, top),
        Matrix(0, -height / across, -width / up, 0, left + width, top + height),
    ]
    return turned[view.turns]


cdef Clip clip_of(void* item, Matrix to_surface, Clip outer) noexcept nogil:
    """What is left of `outer` by the object's own clipping paths."""
    cdef void* clip = FPDFPageObj_GetClipPath(item)
    cdef Point[5] points
    cdef Point a, b
    cdef int path
    for path in range(FPDFClipPath_CountPaths(clip)):
        if not read_rectangle(clip, path, points) or not is_upright(to_surface):
            return Clip(False, 0, 0, 0, 0)
        a = map_point(to_surface, points[0].x, points[0].y)
        b = map_point(to_surface, points[2].x, points[2].y)
        if not fabs(a.x) + fabs(a.y) + fabs(b.x) + fabs(b.y) < 100 * FARTHEST:
            return Clip(False, 0, 0, 0, 0)
        outer.left = max(outer.left, <int>floor(min(a.x, b.x)))
        outer.top = max(outer.top, <int>floor(min(a.y, b.y)))
        outer.right = min(outer.right, <int>ceil(max(a.x, b.x)))
        outer.bottom = min(outer.bottom, <int>ceil(max(a.y, b.y)))
    return outer


cdef bint read_rectangle(void* clip, int path, Point* points) noexcept nogil:
    cdef int index
    if FPDFClipPath_CountPathSegments(clip, path) != 5:
        return False
    for index in range(5):
        segment = FPDFClipPath_GetPathSegment(clip, path, index)
        FPDFPathSegment_GetPoint(segment, &points[index].x, &points[index].y)
        expected = FPDF_SEGMENT_LINETO if index else FPDF_SEGMENT_MOVETO
        if FPDFPathSegment_GetType(segment) != expected:
            return False
    cdef Point a = points[0]
    cdef Point b = points[2]
    cdef int across = 1 if points[1].y == a.y else 3  # the corner that is level with the first
    return (
        a.x != b.x and a.y != b.y and is_at(points[4], a.x, a.y)
        and is_at(points[across], b.x, a.y) and is_at(points[4 - across], a.x, b.y)
    )


cdef inline bint is_at(Point point, float x, float y) noexcept nogil:
    return point.x == x and point.y == y


cdef inline bint is_upright(Matrix m) noexcept nogil:
    """Or turned by quarters, or mirrored."""
    cdef double reach = fabs(m.a) + fabs(m.b) + fabs(m.c) + fabs(m.d) + fabs(m.e) + fabs(m.f)
    return reach < FARTHEST and ((m.a == 0 and m.d == 0) or (m.b == 0 and m.c == 0))


cdef tuple outwards(float start, float end):
    if start <= end:
        return <int>floor(start), <int>ceil(end)
    return <int>ceil(start), <int>floor(end)
