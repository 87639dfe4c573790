# A binary heap of due times, whose entries can be moved or removed from the middle.

cdef struct HeapEntry:
    double due
    Py_ssize_t* position
    PyObject* alarm


cdef struct Heap:
    HeapEntry* entries  # from 1, so that an entry's parent is at half its position
    Py_ssize_t length
    Py_ssize_t allocated


cdef inline void heap_place(Heap* heap, HeapEntry entry, Py_ssize_t position) noexcept nogil:
    heap.entries[position] = entry
    entry.position[0] = position


cdef void heap_sift(Heap* heap, HeapEntry entry, Py_ssize_t hole) noexcept nogil:
    """Put the entry where it belongs, given a hole to start from."""
    cdef Py_ssize_t child
    while hole > 1 and entry.due < heap.entries[hole >> 1].due:
        heap_place(heap, heap.entries[hole >> 1], hole)
        hole >>= 1
    while 2 * hole <= heap.length:
        child = 2 * hole
        if child < heap.length and heap.entries[child + 1].due < heap.entries[child].due:
            child += 1
        if entry.due <= heap.entries[child].due:
            break
        heap_place(heap, heap.entries[child], hole)
        hole = child
    heap_place(heap, entry, hole)


cdef bint heap_insert(Heap* heap, HeapEntry entry) noexcept nogil:
    """Return False if there is no memory for it."""
    cdef Py_ssize_t wanted = 2 * heap.allocated + 64
    cdef void* grown
    if heap.length + 1 >= heap.allocated:
        grown = PyMem_RawRealloc(heap.entries, wanted * sizeof(HeapEntry))
        if grown == NULL:
            return False
        heap.entries = <HeapEntry*>grown
        heap.allocated = wanted
    heap.length += 1
    heap_sift(heap, entry, heap.length)
    return True


cdef PyObject* heap_remove(Heap* heap, Py_ssize_t position) noexcept nogil:
    cdef HeapEntry removed = heap.entries[position]
    heap.length -= 1
    if position <= heap.length:
        heap_sift(heap, heap.entries[heap.length + 1], position)
    removed.position[0] = 0
    return removed.alarm
