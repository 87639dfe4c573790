"""map() on processes. Its function crosses once, and an item that cannot cross fails alone."""

import math
import os
import pickle
import time
from collections.abc import Callable
from typing import Any

from fastexec._core.engine import CancellationTokenEx, Task, run_item, run_items
from fastexec._core.errors import Crash
from fastexec._map_iterator import Call, ChunkRunner, Ran
from fastexec._on_demand import OnDemand
from fastexec._process.pickling import Codec, PackedError
from fastexec._process.plain import are_scalars, is_plain

_FUNCTIONS_KEPT = 8

_functions: dict[bytes, Callable[..., object]] = {}  # in a worker; least recent first
_codec = Codec()


class ProcessChunkRunner(ChunkRunner):
    def __init__(self, worker: Callable[..., object], stops_at_error: bool) -> None:
        super().__init__(worker, stops_at_error)
        self._function = os.urandom(8), OnDemand(b"".join(_codec.dump(worker, to_worker=True)))

    def call_for_one(self, item: object) -> Call:
        return _run_one, (*self._function, item)

    def call_for_many(self, items: list[object], seconds: float) -> Call:
        return _run_many, (*self._function, items, self._stops_at_error, seconds)

    def outcome_of_many(self, task: Task[Any], count: int) -> Ran:
        if (failure := task.exception()) is not None:
            step = getattr(failure, "step", 0)
            if step or isinstance(failure, Crash):  # the earlier items' results are lost with it
                return _all_failed(min(step + 1, count), failure)
            return Ran([], {}, 0)  # the items did not arrive, so none has run
        plain, apart, packed, seconds = task.result()
        results = pickle.loads(plain)
        errors = {position: error.unpack() for position, error in packed.items()}
        for position, pickled in apart.items():
            try:
                results[position] = pickle.loads(pickled)
            except Exception as error:
                errors[position] = error
        return Ran(results, dict(sorted(errors.items())), seconds)


def _all_failed(count: int, error: BaseException) -> Ran:
    return Ran([None] * count, dict.fromkeys(range(count), error), math.inf)


# In the worker


def _function(key: bytes, pickled: OnDemand[bytes]) -> Callable[..., object]:
    _functions[key] = function = _functions.pop(key, None) or pickle.loads(pickled.get())
    if len(_functions) > _FUNCTIONS_KEPT:
        del _functions[next(iter(_functions))]
    return function


def _run_one(
    token: CancellationTokenEx, key: bytes, pickled: OnDemand[bytes], item: object
) -> object:
    return run_item(token, _function(key, pickled), item)


def _run_many(
    token: CancellationTokenEx,
    key: bytes,
    pickled: OnDemand[bytes],
    items: list[object],
    stops_at_error: bool,
    most_seconds: float,
) -> tuple[bytes, dict[int, bytes], dict[int, PackedError], float]:
    """The plain results, the pickles of the others, the errors, and the seconds."""
    function = _function(key, pickled)
    began = time.monotonic()
    results, errors, _ = run_items(token, function, items, stops_at_error, most_seconds)
    apart = {}
    for position, result in () if are_scalars(results) else enumerate(results):
        if not is_plain(result):
            results[position] = None
            try:
                apart[position] = b"".join(_codec.dump(result, to_worker=False))
            except Exception as error:
                errors[position] = error
    plain = pickle.dumps(results, pickle.HIGHEST_PROTOCOL)  # here, so that its time counts
    packed = {position: PackedError.of(error, _codec) for position, error in errors.items()}
    return plain, apart, packed, time.monotonic() - began
