"""map() on processes. Its function crosses once, and an item that cannot cross fails alone."""

import itertools
import math
import pickle
import time
from collections.abc import Callable
from typing import Any

from fastexec._core.engine import CancellationTokenEx, Task, run_item, run_items
from fastexec._core.errors import Crash
from fastexec._map_iterator import Call, ChunkRunner, Ran
from fastexec._on_demand import OnDemand
from fastexec._process.pickling import Codec, PackedError

_FUNCTIONS_KEPT = 8

_numbers = itertools.count()
_functions: dict[int, Callable[..., object]] = {}  # in a worker, by number; least recent first
_codec = Codec()


class ProcessChunkRunner(ChunkRunner):
    def __init__(self, worker: Callable[..., object], stops_at_error: bool) -> None:
        super().__init__(worker, stops_at_error)
        self._function = next(_numbers), OnDemand(b"".join(_codec.dump(worker, to_worker=True)))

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
        pickled, length, errors, seconds = task.result()
        try:
            results = pickle.loads(pickled)
        except Exception as error:
            return _all_failed(length, error)
        return Ran(results, {at: errors[at].unpack() for at in sorted(errors)}, seconds)


def _all_failed(count: int, error: BaseException) -> Ran:
    return Ran([None] * count, dict.fromkeys(range(count), error), math.inf)


# In the worker


def _function(number: int, pickled: OnDemand[bytes]) -> Callable[..., object]:
    _functions[number] = function = _functions.pop(number, None) or pickle.loads(pickled.get())
    if len(_functions) > _FUNCTIONS_KEPT:
        del _functions[next(iter(_functions))]
    return function


def _run_one(
    token: CancellationTokenEx, number: int, pickled: OnDemand[bytes], item: object
) -> object:
    return run_item(token, _function(number, pickled), item)


def _run_many(
    token: CancellationTokenEx,
    number: int,
    pickled: OnDemand[bytes],
    items: list[object],
    stops_at_error: bool,
    most_seconds: float,
) -> tuple[bytes, int, dict[int, PackedError], float]:
    function = _function(number, pickled)
    began = time.monotonic()
    results, errors, _ = run_items(token, function, items, stops_at_error, most_seconds)
    try:
        data = _dump(results)
    except Exception:
        for position, result in enumerate(results):
            try:
                _dump(result)
            except Exception as error:
                results[position], errors[position] = None, error
        data = _dump(results)
    packed = {position: PackedError.of(error, _codec) for position, error in errors.items()}
    return data, len(results), packed, time.monotonic() - began


def _dump(results: object) -> bytes:
    return b"".join(_codec.dump(results, to_worker=False))
