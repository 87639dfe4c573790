# Moving object references between C data and Python.

cdef inline object adopt(PyObject* owned):
    """Take over a reference that C data held."""
    cdef object adopted = <object>owned
    Py_XDECREF(owned)
    return adopted


cpdef list live(set references):
    """What a set of weak references leads to. Unlike a WeakSet, any thread may be changing it."""
    referents = [reference() for reference in list(references)]
    return [referent for referent in referents if referent is not None]
