"""Turning objects and exceptions into messages."""

import pickle
import sys
import traceback
from typing import Any, NamedTuple

from fastexec._core.errors import describe

# In a worker: the modules whose real globals are shared with functions that arrive by value.
shared_modules: set[str] = set()


class Parts(list[Any]):
    """A file that keeps what is written to it, so that large buffers are not copied."""

    write = list.append


class _ByReferencePickler(pickle.Pickler):
    """The standard pickler, but it refuses a name that another interpreter could not import."""

    def reducer_override(self, obj: object) -> Any:
        if getattr(obj, "__module__", None) == "__main__":
            raise pickle.PicklingError("defined in the main script")
        return NotImplemented


def dump(obj: object, *, to_worker: bool) -> Parts:
    """Pickle functions and classes by reference where that works, and by value otherwise."""
    # Most messages need none of cloudpickle, which is slow both to import and to run.
    if not _modules_registered_by_value():
        parts = Parts()
        try:
            _ByReferencePickler(parts, pickle.HIGHEST_PROTOCOL).dump(obj)
        except (pickle.PicklingError, AttributeError, TypeError):
            pass
        else:
            return parts

    from fastexec._process.by_value import ByValuePickler

    parts = Parts()
    ByValuePickler(parts, to_worker).dump(obj)
    return parts


def _modules_registered_by_value() -> object:
    # cloudpickle may be absent from sys.modules, or half imported by another thread.
    return getattr(sys.modules.get("cloudpickle"), "list_registry_pickle_by_value", set)()


class RemoteTraceback(Exception):
    """The traceback of an exception in a worker process. It arrives as that one's cause."""

    def __str__(self) -> str:
        return f'\n"""\n{self.args[0]}"""'


class PackedError(NamedTuple):
    """An exception in a form that always crosses, even if the exception itself cannot."""

    pickled: bytes | None
    description: str
    traceback: str
    problem: str = ""

    @classmethod
    def of(cls, error: BaseException) -> "PackedError":
        text = "".join(traceback.format_exception(error))
        try:
            return cls(b"".join(dump(error, to_worker=False)), describe(error), text)
        except BaseException as problem:
            return cls(None, describe(error), text, describe(problem))

    def unpack(self) -> BaseException:
        error = self._restore()
        error.__cause__ = RemoteTraceback(self.traceback)
        return error

    def _restore(self) -> BaseException:
        if self.pickled is None:
            return pickle.PicklingError(
                f"{self.description} (this exception could not be pickled: {self.problem})"
            )
        try:
            error = pickle.loads(self.pickled)
            if not isinstance(error, BaseException):
                raise TypeError(f"it came back as {type(error).__name__}")
        except BaseException as problem:
            return pickle.UnpicklingError(
                f"{self.description} (this exception could not be unpickled: {describe(problem)})"
            )
        return error
