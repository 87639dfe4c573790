"""The descriptors that multiprocessing opens on our behalf, and would leave open."""

import contextlib
import os
import traceback
from collections.abc import Iterable
from contextvars import ContextVar
from multiprocessing import resource_sharer
from typing import Any

_BUDGET_SHARE = 2 << 20  # bytes that one descriptor counts as, in the budget for pickled calls

duplicates: ContextVar[list[Any] | None] = ContextVar("duplicates", default=None)
"""While a call is pickled, this collects the duplicates made of its connections and sockets."""


def reduce_duplicate(duplicate: Any) -> Any:
    if (noted := duplicates.get()) is not None:
        noted.append(duplicate)
    return duplicate.__reduce_ex__(2)


class RequestWithDescriptors(list[bytes]):
    """A request that closes its duplicate descriptors if it is dropped without being sent."""

    def __init__(self, parts: Iterable[bytes], duplicates: list[Any]) -> None:
        super().__init__(parts)
        self._duplicates = duplicates
        self.extra_size = len(duplicates) * _BUDGET_SHARE

    def __del__(self) -> None:
        if self:  # the runner empties it once it is sent
            close_duplicates(self._duplicates)


def close_duplicates(unfetched: list[Any]) -> None:
    offered = vars(resource_sharer)["_resource_sharer"]._cache
    for duplicate in unfetched:
        if (entry := offered.pop(duplicate._id[1], None)) is not None:
            _send, close = entry
            close()


def close_pipes_of_failed_fork(error: OSError) -> None:
    """multiprocessing leaks two pipes if fork() fails, and our retries would run out of them."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals["__name__"] == "multiprocessing.popen_fork":
            for names in (("parent_r", "child_w"), ("child_r", "parent_w")):
                with contextlib.suppress(KeyError, OSError):  # it had not got as far
                    reader, writer = (frame.f_locals[name] for name in names)
                    if os.path.sameopenfile(reader, writer):
                        os.close(reader)
                        os.close(writer)
