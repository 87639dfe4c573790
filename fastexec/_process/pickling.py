"""Turning objects and exceptions into messages."""

import copyreg
import functools
import pickle
import sys
import traceback
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from fastexec._compat import remote_traceback_class
from fastexec._core.errors import describe
from fastexec._process.plain import is_plain, name_of, named


class Parts(list[Any]):
    """A file that keeps what is written to it, so that large buffers are not copied."""

    write = list.append


def _reduce_array(array: Any) -> Any:
    """Protocol 5 saves a copy, but a read-only array uses 4, so that it arrives writable."""
    return array.__reduce_ex__(pickle.HIGHEST_PROTOCOL if array.flags.writeable else 4)


class Codec:
    """Pickles functions and classes by reference where that works, and by value otherwise."""

    shares_main = False
    """Whether names in the main script mean the same at the other end."""

    @property
    def extra_reducers(self) -> dict[type, Callable[[Any], Any]]:
        array = getattr(sys.modules.get("numpy"), "ndarray", None)
        return {} if array is None or array in copyreg.dispatch_table else {array: _reduce_array}

    def dump_call(self, function: object, args: object, kwargs: object) -> list[bytes]:
        """A request. Its function is a pair of names, or a pickle to reuse, or itself.

        Mutable buffers are copied, since the request may have to wait for its turn.
        """
        parts = self.dump(
            (self._reference_to(function) or [function], args, kwargs), to_worker=True
        )
        return [part if type(part) is bytes else _copy_of(part) for part in parts]

    def dump_continuation(self, request: list[bytes], results: tuple[Any, ...]) -> list[bytes]:
        """The request again, now that the results that go before its arguments are known."""
        return self.dump_call(_continue_with, (b"".join(request), *results), None)

    def _reference_to(self, function: object) -> tuple[str, str] | bytes | None:
        if _modules_registered_by_value():
            return None
        name = name_of(function)
        if name is not None and (self.shares_main or name[0] != "__main__"):
            return name
        if type(function) is FunctionType and not self.shares_main:
            return _function_cache().dump(function, self.dump_by_value)  # type: ignore[no-any-return]
        return None

    def dump(self, obj: object, *, to_worker: bool) -> list[Any]:
        if is_plain(obj):
            return [pickle.dumps(obj, pickle.HIGHEST_PROTOCOL)]
        # Most of the rest need none of cloudpickle, which is slow both to import and to run.
        if not _modules_registered_by_value():
            parts = Parts()
            try:
                self.pickler_by_reference(parts).dump(obj)
            except pickle.PicklingError, AttributeError, TypeError:
                pass
            else:
                return parts
        return self.dump_by_value(obj, to_worker=to_worker)

    def pickler_by_reference(self, parts: Parts) -> pickle.Pickler:
        pickler_class = pickle.Pickler if self.shares_main else _MainlessPickler
        pickler = pickler_class(parts, pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = copyreg.dispatch_table | self.extra_reducers
        return pickler

    def dump_by_value(self, obj: object, *, to_worker: bool) -> Parts:
        from fastexec._process.by_value import ByValuePickler

        parts = Parts()
        ByValuePickler(parts, self.extra_reducers, self.shares_main, to_worker).dump(obj)
        return parts


class _MainlessPickler(pickle.Pickler):
    """The standard pickler, but it refuses a name that another interpreter could not import."""

    def reducer_override(self, obj: object) -> Any:
        if getattr(obj, "__module__", None) == "__main__":
            raise pickle.PicklingError("defined in the main script")
        return NotImplemented


def _copy_of(buffer: bytearray | pickle.PickleBuffer) -> bytes:
    return bytes(pickle.PickleBuffer(buffer).raw())  # in memory order, even if that is Fortran's


def _continue_with(token: object, request: bytes, *results: object) -> object:
    reference, args, _ = pickle.loads(request)
    return load_function(reference)(token, *results, *args)


def load_function(reference: Any) -> Any:
    """The function of a request that `dump_call` made."""
    if type(reference) is tuple:
        return named(*reference)
    return _function_cache().load(reference) if type(reference) is bytes else reference[0]


@functools.cache
def _function_cache() -> Any:
    from fastexec._process import function_cache  # it loads cloudpickle

    return function_cache


def _modules_registered_by_value() -> object:
    # cloudpickle may be absent from sys.modules, or half imported by another thread.
    return getattr(sys.modules.get("cloudpickle"), "list_registry_pickle_by_value", set)()


def _traceback_class() -> Callable[[Any], Exception]:
    try:
        return remote_traceback_class()
    except OSError:  # no descriptor is free, which must not hide the task's own error
        return Exception


class PackedError(NamedTuple):
    """An exception in a form that always crosses, even if the exception itself cannot."""

    pickled: bytes | None
    description: str
    traceback: str
    problem: str = ""

    @classmethod
    def of(cls, error: BaseException, codec: Codec) -> PackedError:
        text = "".join(traceback.format_exception(error))
        try:
            return cls(b"".join(codec.dump(error, to_worker=False)), describe(error), text)
        except BaseException as problem:
            return cls(None, describe(error), text, describe(problem))

    def unpack(self) -> BaseException:
        error = self._restore()
        cause = _traceback_class()(f'\n"""\n{self.traceback}"""')
        BaseException.__setattr__(error, "__cause__", cause)  # even if it is a frozen dataclass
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
