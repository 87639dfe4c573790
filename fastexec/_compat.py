"""Every use that we make of a private name in the standard library.

Check each against a new Python version. The few that must be compiled are in
_core/platform/compat.pyx. fastexec.futures also keeps the private attributes of the pools that it
subclasses, as futures/_standard.py explains.
"""

import contextlib
import importlib
import logging
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures._base import DoneAndNotDoneFutures
from concurrent.futures._base import _Waiter as StandardWaiter
from typing import Any

__all__ = ["DoneAndNotDoneFutures", "StandardWaiter"]

_threading: Any = threading
_import_system: Any = importlib._bootstrap


# threading. It offers no public hook before it joins the non-daemon threads at exit.


def have_exit_hooks_run() -> bool:
    return _threading._SHUTTING_DOWN and not threading.main_thread().is_alive()


def add_last_exit_hook(hook: Callable[[], None]) -> None:
    _threading._threading_atexits.insert(0, hook)  # they run in reverse


@contextlib.contextmanager
def importable_at_exit() -> Iterator[None]:
    """Importing a standard pool's module adds an exit hook, which raises once exit has begun."""
    exiting = _threading._SHUTTING_DOWN
    if exiting:
        _threading._SHUTTING_DOWN = False
    try:
        yield
    finally:
        if exiting:
            _threading._SHUTTING_DOWN = True


def mark_main_thread_ended() -> None:
    """Release threads that join the main one. Python does so only after the hooks."""
    _threading.main_thread()._os_thread_handle._set_done()


def join_non_daemon_threads() -> None:
    """Run the exit hooks of `threading` and wait, as Python does when the main thread returns."""
    _threading._shutdown()


def holds_up_all_threads() -> bool:
    """Whether this thread holds the lock that every thread needs in order to start or end.

    It does when a signal handler or finalizer has interrupted `threading` itself.
    """
    lock = _threading._active_limbo_lock
    return hasattr(lock, "_is_owned") and bool(lock._is_owned())  # gevent's has no owner


# logging. It offers no notice of a change of level.

_level_changes = 0


def count_level_changes() -> int:
    """It grows after any logger's level is set, since that empties every logger's cache."""
    global _level_changes
    cache: dict[object, bool] = logging.root._cache  # type: ignore[attr-defined]
    if __name__ not in cache:
        _level_changes += 1
        cache[__name__] = True
    return _level_changes


# The import system


def imports_of_other_threads() -> set[str]:
    """The modules that other threads are importing just now."""
    this_thread = _import_system._thread.get_ident()
    locks = {module: lock() for module, lock in _import_system._module_locks.copy().items()}
    return {name for name, lock in locks.items() if lock and lock.owner not in (None, this_thread)}


def drop_import_lock(module: str) -> None:
    _import_system._module_locks.pop(module, None)


# Processes. These modules are slow to import, so each waits until it is needed.


def interpreter_options() -> list[str]:
    """The command-line options that give another interpreter this one's flags."""
    subprocess: Any = importlib.import_module("subprocess")
    return list(subprocess._args_from_interpreter_flags())


def run_multiprocessing_finalizers() -> None:
    """Flush this process's multiprocessing queues, as its exit would."""
    if (util := sys.modules.get("multiprocessing.util")) is not None:
        util._run_finalizers()  # it skips those of other processes


def forget_multiprocessing_children(processes: Iterable[object]) -> None:
    """Take them off the list that multiprocessing joins at exit."""
    sys.modules["multiprocessing.process"]._children.difference_update(processes)


def popen_of(process: Any) -> Any:
    """What a started multiprocessing.Process polls and waits through."""
    return process._popen


def remote_traceback_class() -> type[Exception]:
    """The `__cause__` that the standard process pool gives a worker's exception."""
    with importable_at_exit():
        from concurrent.futures.process import _RemoteTraceback
    return _RemoteTraceback


def thread_work_item(future: object, call: Any) -> Any:
    """What the standard thread pool queues for a call of (function, args, kwargs)."""
    work_item = sys.modules["concurrent.futures.thread"]._WorkItem
    return work_item(future, call)
