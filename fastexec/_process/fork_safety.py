"""Forking a worker from a thread of ours, while the program's threads may be holding locks."""

import io
import sys
import threading
import time

from fastexec._compat import drop_import_lock, imports_of_other_threads
from fastexec._core.engine import deadline_after, seconds_left
from fastexec._core.thread_set import WorkerThread

# The wait is limited, since a module's import may itself be waiting for the worker.
_IMPORT_PATIENCE = 1.0
_IMPORT_CHECK_INTERVAL = 0.005

_outlasted: set[str] = set()  # imports that have outlasted it once, and are not waited for again


def wait_for_imports() -> set[str]:
    """Before a fork: let other threads' imports finish. Return those that will not."""
    if not isinstance(threading.current_thread(), WorkerThread):  # the program chose this moment
        return imports_of_other_threads()
    deadline = deadline_after(_IMPORT_PATIENCE)
    while (modules := imports_of_other_threads()) - _outlasted and seconds_left(deadline) > 0:
        time.sleep(_IMPORT_CHECK_INTERVAL)
    _outlasted.update(modules)
    return modules


def release_inherited_locks(lasting_imports: set[str]) -> None:
    """In the child: free the locks of threads that are gone. Pass wait_for_imports()'s result."""
    for module in imports_of_other_threads():
        drop_import_lock(module)
        if module not in lasting_imports:  # it had only just begun, and can begin again
            sys.modules.pop(module, None)
    for stream in (sys.__stdout__, sys.__stderr__):
        buffer = getattr(stream, "buffer", None)
        if type(buffer) is io.BufferedWriter and not buffer.closed:
            io.BufferedWriter.__init__(buffer, buffer.raw)
