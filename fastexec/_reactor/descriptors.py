"""The descriptors that watches and I/O objects are given."""

import os
import weakref
from typing import Any


def descriptor_of(file: Any) -> int:
    """`file` itself, or its fileno(). Raises ValueError if that descriptor is closed."""
    descriptor = file.fileno() if hasattr(file, "fileno") else file
    if type(descriptor) is not int:
        raise TypeError(f"expected a descriptor or an object with fileno(), not {file!r}")
    try:
        os.fstat(descriptor)
    except OSError:
        raise ValueError(f"the descriptor of {file!r} is closed") from None
    return descriptor


class Descriptor:
    """Our own duplicate, closed only when nothing can use it any more.

    So an operation under way never touches a number that has since been given to another file.
    """

    def __init__(self, original: int) -> None:
        self.number = os.dup(original)
        self.close = weakref.finalize(self, os.close, self.number)
        self.close.atexit = False
