"""The threads that wait for storage, so that drawing need not."""

import functools
from collections.abc import Callable, Iterable

import fastexec
from fastexec import CancellationToken, Task
from fastexec.pdf._urls import CONNECTIONS


@functools.cache
def _executor() -> fastexec.Executor:
    return fastexec.Executor(CONNECTIONS, idle_timeout=1.0, name="fastexec-transfer")


def start_transfer[*Arguments, Result](
    function: Callable[[*Arguments], Result],
    *arguments: *Arguments,
    token: CancellationToken | None = None,
    timeout: float | None = None,
    reply: Callable[[Task[Result]], object] | None = None,
) -> Task[Result]:
    return _executor().submit(lambda _: function(*arguments), reply, token=token, timeout=timeout)


def map_transfers[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> fastexec.MapIterator[Result]:
    return _executor().map(lambda _, item: function(item), items, window=CONNECTIONS)
