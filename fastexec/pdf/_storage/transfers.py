"""The threads that wait for storage, so that drawing need not."""

import functools
from collections.abc import Callable, Iterable

import fastexec
from fastexec import CancellationToken, Task
from fastexec.pdf._urls import CONNECTIONS, stop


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
    """With no `token` or `timeout`, it stops when the caller's own requests would."""

    def run(_: CancellationToken) -> Result:
        stop.set(None)  # its task's token has taken that place
        return function(*arguments)

    token = stop.get() if token is None and timeout is None else token
    # A run that stops leaves failures unread, and with a reply those are not logged.
    return _executor().submit(run, reply or bool, token=token, timeout=timeout)


def map_transfers[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> fastexec.MapIterator[Result]:
    return _executor().map(lambda _, item: function(item), items, window=CONNECTIONS)
