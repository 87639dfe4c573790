"""Noticing that a program relies on the standard pools' own code, and running it for them.

Our pools skip that code, which is where their speed comes from. But tracing libraries wrap it,
and subclasses replace its private parts. So a pool has three ways to run, each slower and closer
to the standard one than the last:

1. Our `submit` queues the call for our workers.
2. The standard `submit` runs, on the standard attributes, and hands its work item to our workers.
   That is for a pool whose `submit` is wrapped, or whose private state is reached into.
3. The standard `submit` runs, and so do the standard workers. That is for a pool whose private
   code or queue is replaced, since nothing else could honour that.
"""

import contextlib
import functools
from collections.abc import Generator, Iterable
from concurrent.futures import Future, InvalidStateError
from types import FunctionType, ModuleType
from typing import Any

from fastexec._core.engine import ExecutorBase, Task


def is_original(member: object) -> bool:
    """Whether it is concurrent.futures' own function, or a class that has only such functions."""
    if isinstance(member, type):
        methods = [vars(member).get(name) for name in ("__init__", "run")]
        return member.__module__.startswith("concurrent.futures") and all(
            is_original(method) for method in methods if method is not None
        )
    function = member.__func__ if type(member) is classmethod else member
    return type(function) is FunctionType and (
        function.__globals__.get("__package__") == "concurrent.futures"
    )


def standard_member(pool: object, name: str) -> object:
    """The member that our class overrides under that name: the standard class's, or a mixin's."""
    bases = type(pool).__mro__
    return next(
        vars(cls)[name] for cls in bases[bases.index(ExecutorBase) + 1 :] if name in vars(cls)
    )


def find_replaced_code(pool: object, module: ModuleType, names: Iterable[str]) -> str | None:
    """The first of these that a subclass overrides, or that is patched in the standard module."""
    classes = [cls for cls in type(pool).__mro__ if not cls.__module__.startswith("fastexec.")]
    for name in names:
        for members in map(vars, (*classes, module)):
            if name in members and not is_original(members[name]):
                return name
    return None


class LinkedFuture(Future[Any]):
    """The future that the standard `submit` made, and that its wrappers may hold or have tagged.

    It follows the task that runs its call, and offers what that task adds to a future.
    """

    _fastexec_task: Task[Any]

    def cancel(self) -> bool:
        return self._fastexec_task.cancel()

    def running(self) -> bool:
        return self._fastexec_task.running()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"'Future' object has no attribute {name!r}")
        return getattr(self._fastexec_task, name)

    def __await__(self) -> Generator[Any, None, Any]:
        return self._fastexec_task.__await__()


def link(future: Future[Any], task: Task[Any]) -> None:
    vars(future)["_fastexec_task"] = task
    future.__class__ = LinkedFuture
    task.add_done_callback(functools.partial(_copy_outcome, future))


def _copy_outcome(future: Future[Any], task: Future[Any]) -> None:
    if future.done():
        return
    with contextlib.suppress(InvalidStateError):  # the program has just decided it
        if task.cancelled():
            if Future.cancel(future):
                future.set_running_or_notify_cancel()
        elif (error := task.exception()) is not None:
            future.set_exception(error)
        else:
            future.set_result(task.result())
