"""An argument that crosses to a worker process only if the body asks for it."""

import itertools
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

_numbers = itertools.count()
_offered: dict[int, weakref.ref[OnDemand[Any]]] = {}

fetchers: list[Callable[[int], Any]] = []
"""In a worker process, the last of these asks the parent for a value by its number."""


class OnDemand[T]:
    """Wraps a large argument that a worker process often does not need, such as one it caches.

    Only a reference goes with the task. `get()` in the body fetches `value`, as it is then.
    """

    def __init__(self, value: T) -> None:
        self._value = value
        self._number = number = next(_numbers)
        _offered[number] = weakref.ref(self, lambda _: _offered.pop(number, None))

    def get(self) -> T:
        """The value. In a worker, raises RuntimeError outside the body that was given this."""
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reference, (self._number,)


class _Reference[T](OnDemand[T]):
    def __init__(self, number: int) -> None:
        self._number = number

    def get(self) -> T:
        if not fetchers:
            raise RuntimeError("an OnDemand can be fetched only in a worker process's task")
        value: T = fetchers[-1](self._number)
        return value


class Demand(NamedTuple):
    """A worker's message, in place of its task's result."""

    number: int

    def look_up(self) -> object:
        reference = _offered.get(self.number)
        if reference is None or (offered := reference()) is None:
            raise RuntimeError("this OnDemand no longer exists in the parent process")
        return offered.get()
