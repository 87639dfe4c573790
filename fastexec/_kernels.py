"""Finding the addresses of parallel_for()'s C function and its data."""

import sys
from types import CapsuleType
from typing import Any

from fastexec._core.engine import address_in

_SIGNATURE = "int f(void *data, size_t start, size_t stop)"


def address_of_kernel(function: Any) -> int:
    """Raises TypeError or ValueError. It imports no library that the program has not."""
    if not (address := _address_of(function)):
        raise ValueError("function is a null pointer")
    return address


def _address_of(function: Any) -> int | None:
    if isinstance(function, CapsuleType):
        return address_in(function)
    if type(function).__module__.startswith("numba."):
        function = getattr(function, "ctypes", function)
    ctypes, cffi = sys.modules.get("ctypes"), sys.modules.get("_cffi_backend")
    if ctypes is not None and isinstance(function, ctypes.CFUNCTYPE(None).__base__):
        has_result = function.restype is not None
        _check(has_result and (function.argtypes is None or len(function.argtypes) == 3))
        return ctypes.cast(function, ctypes.c_void_p).value  # type: ignore[no-any-return]
    if cffi is not None and isinstance(function, (ffi := cffi.FFI()).CData):
        kind = ffi.typeof(function)
        _check(kind.kind == "function" and len(kind.args) == 3 and kind.result.kind == "primitive")
        return int(ffi.cast("uintptr_t", function))
    raise TypeError(
        f"function must be C, {_SIGNATURE}, from ctypes, cffi, a Numba cfunc or a capsule; "
        f"not {type(function).__name__}"
    )


def _check(has_signature: bool) -> None:
    if not has_signature:
        raise TypeError(f"function must have the signature {_SIGNATURE}")


def pinned(data: Any) -> tuple[int, object]:
    """Its address, and what keeps it there. Raises TypeError or ValueError."""
    if data is None:
        return 0, None
    if not isinstance(data, CapsuleType):
        try:
            data = memoryview(data)
        except TypeError:
            raise TypeError(f"data must be a buffer, not {type(data).__name__}") from None
        if not data.contiguous:
            raise ValueError("data must be contiguous")
    return address_in(data), data
