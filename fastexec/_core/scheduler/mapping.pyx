# The parts of map() that go through the items one by one. _map_iterator.py has the rest.

cdef class ItemIterator:
    """Yields the items of a list. Then a subclass's _refill() gives it the next, or raises."""

    cdef list items
    cdef Py_ssize_t position

    def __cinit__(self):
        self.items = []

    @classmethod
    def __class_getitem__(cls, item):
        return GenericAlias(cls, item)

    def __iter__(self):
        return DirectIterator(self)

    def __next__(self):
        return next_item(self)

    def _hold(self, list items):
        with cython.critical_section(self):
            self.items, self.position = items, 0

    def _holds_items(self):
        with cython.critical_section(self):
            return self.position < len(self.items)


@cython.final
cdef class DirectIterator:
    """What a `for` loop uses, since it would call a subclass's __next__() by name."""

    cdef ItemIterator source

    def __cinit__(self, ItemIterator source not None):
        self.source = source

    def __iter__(self):
        return self

    def __next__(self):
        return next_item(self.source)


cdef inline object next_item(ItemIterator source):
    while True:
        with cython.critical_section(source):
            if source.position < len(source.items):
                item, source.items[source.position] = source.items[source.position], None
                source.position += 1
                return item
        source._refill()


def take_items(iterator, Py_ssize_t count, double seconds, list items):
    """Add up to `count`, but no more after that time. Return False if the iterator has ended."""
    cdef double stop_at = monotonic() + seconds
    cdef Py_ssize_t next_look = 1
    cdef Py_ssize_t taken = 0
    for item in iterator:
        items.append(item)
        taken += 1
        if taken == count:
            return True
        if taken == next_look:  # reading the clock costs more than most items do
            if monotonic() > stop_at:
                return True
            next_look += min(taken, 16)
    return False


def run_item(CancellationToken token, worker, item):
    """Its result, and the seconds that it took."""
    cdef double began = monotonic()
    return checked_result(worker(token, item)), monotonic() - began


def run_items(CancellationToken token, worker, list items, bint stops_at_error, double seconds):
    """The first few items' results, their errors by position, and the seconds that they took."""
    cdef double began = monotonic()
    cdef double stop_at = coarse_monotonic() + seconds
    cdef list results = []
    cdef dict errors = {}
    count_items_as_steps(token)
    for item in items:
        if results and (coarse_monotonic() > stop_at or token.observe() or not next_step_of(token)):
            break
        try:
            results.append(checked_result(worker(token, item)))
        except BaseException as error:
            errors[len(results)] = error
            results.append(None)
            if stops_at_error:
                break
    return results, errors, monotonic() - began
