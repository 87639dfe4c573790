"""`await task`."""

import asyncio
import contextlib
import functools
import os
import threading
import weakref
from typing import TypeVar

from fastexec._core.engine import Task, check_synchronize, remove_done_callback, synchronize_fileno

T = TypeVar("T")

_pumping_loops: weakref.WeakSet[asyncio.AbstractEventLoop] = weakref.WeakSet()


async def wait_in_loop(task: Task[T]) -> T:
    """The task's result. From now on, a main-thread loop also pumps replies."""
    loop = asyncio.get_running_loop()
    if loop not in _pumping_loops and threading.current_thread() is threading.main_thread():
        loop.add_reader(_duplicate(synchronize_fileno(), os.getpid()), check_synchronize)
        _pumping_loops.add(loop)
    if not task.done():
        done = loop.create_future()
        notify = functools.partial(_notify_loop, done)
        task.add_done_callback(notify)
        try:
            await done
        except asyncio.CancelledError:
            remove_done_callback(task, notify)  # a running task may go on for long
            task.cancel()
            raise
    return task.result()


@functools.cache
def _duplicate(descriptor: int, process_id: int) -> int:
    # A loop keeps one reader per descriptor, and the program may be watching the original.
    return os.dup(descriptor)


def _notify_loop(done: asyncio.Future[None], task: object) -> None:
    with contextlib.suppress(RuntimeError):  # the loop has closed, so nobody is waiting
        done.get_loop().call_soon_threadsafe(_resolve, done)


def _resolve(done: asyncio.Future[None]) -> None:
    if not done.cancelled():
        done.set_result(None)
