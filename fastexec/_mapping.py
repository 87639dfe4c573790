"""The map() method, which executors and groups share."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, overload

from fastexec._core.engine import (
    CancellationToken,
    CancellationTokenEx,
    Task,
    check_function,
    checked_count,
    checked_seconds,
    name_of_function,
)
from fastexec._core.retry import Retry
from fastexec._core.values import Dispatch, Priority
from fastexec._map_iterator import ChunkRunner, MapIterator, Plan


class MapSettings(NamedTuple):
    workers: int
    token: CancellationToken | None
    """The caller's, and any of a group's."""
    has_timeout: bool


class Mapper:
    _chunk_runner = ChunkRunner

    def _map_settings(self, token: CancellationToken | None) -> MapSettings:
        raise NotImplementedError

    @overload
    def map[Item, T](
        self,
        worker: Callable[[CancellationTokenEx, Item], T],
        items: Iterable[Item],
        *,
        ordered: bool = True,
        window: int | None = None,
        chunksize: int | None = None,
        return_exceptions: Literal[False] = False,
        priority: Priority | None = None,
        token: CancellationToken | None = None,
        timeout: float | None = None,
        retry: Retry | None = None,
    ) -> MapIterator[T]: ...

    @overload
    def map[Item, T](
        self,
        worker: Callable[[CancellationTokenEx, Item], T],
        items: Iterable[Item],
        *,
        ordered: bool = True,
        window: int | None = None,
        chunksize: int | None = None,
        return_exceptions: bool,
        priority: Priority | None = None,
        token: CancellationToken | None = None,
        timeout: float | None = None,
        retry: Retry | None = None,
    ) -> MapIterator[T | Exception]: ...

    def map[Item, T](
        self,
        worker: Callable[[CancellationTokenEx, Item], T],
        items: Iterable[Item],
        *,
        ordered: bool = True,
        window: int | None = None,
        chunksize: int | None = None,
        return_exceptions: bool = False,
        priority: Priority | None = None,
        token: CancellationToken | None = None,
        timeout: float | None = None,
        retry: Retry | None = None,
    ) -> MapIterator[Any]:
        """Yield `worker(token, item)` for each item. Nothing starts until the first is asked for.

        Args:
            worker: On processes, it is pickled now, and crosses to each once.
            items: Any iterable. It is read only as results are, on the thread that reads them.
            ordered: With False, each result comes as soon as it is there.
            window: The most items that are taken and not yet yielded. The default is four items,
                or two chunks, for each worker.
            chunksize: How many items share a task. By default only those that prove quicker than
                100 µs do. With a timeout or `retry`, none do.
            return_exceptions: Yield an item's error or timeout, and go on. Otherwise it is raised
                in the item's turn, and the rest are cancelled.
            priority: The lane of its tasks.
            token: Cancels it, and the iteration then raises OperationCancelled.
            timeout: Seconds for each item.
            retry: For each item.

        Raises:
            TypeError, ValueError: An argument is invalid.
            ExecutorShutdown: From the iteration, if the executor has been shut down.
        """
        check_function(worker, "worker")
        for name, count in (("window", window), ("chunksize", chunksize)):
            checked_count(1 if count is None else count, name, 1)
        checked_seconds(timeout, "timeout")
        if not isinstance(retry, Retry | None):
            raise TypeError(f"retry must be a fastexec.Retry, not {type(retry).__name__}")
        workers, token, has_timeout = self._map_settings(token)
        submit: Callable[..., Task[Any]] = functools.partial(
            self.submit,  # type: ignore[attr-defined]
            dispatch=Dispatch.WORKER,
            timeout=timeout,
            name=name_of_function(worker),
            retry=retry,
            **({} if priority is None else {"priority": Priority(priority)}),
        )
        if has_timeout or timeout is not None or retry is not None:
            chunksize = 1
        runner = self._chunk_runner(worker, stops_at_error=not return_exceptions)
        plan = Plan(submit, runner, workers, ordered, window, chunksize, return_exceptions)
        return MapIterator(plan, items, token)
