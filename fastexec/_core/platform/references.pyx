# Moving object references between C data and Python.

cdef inline object adopt(PyObject* owned):
    """Take over a reference that C data held."""
    cdef object adopted = <object>owned
    Py_XDECREF(owned)
    return adopted


cpdef list live(set references):
    """The live referents of a set of weak references. Other threads may be changing the set."""
    referents = [reference() for reference in list(references)]
    return [referent for referent in referents if referent is not None]
