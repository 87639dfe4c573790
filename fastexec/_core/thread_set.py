"""Starting and joining a scheduler's threads.

A signal handler or finalizer may come here from anywhere, the inside of `threading` included.
So nothing here waits for a lock that the interrupted code could be holding.
"""

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable

Serve = Callable[[Callable[[], None]], None]


class WorkerThread(threading.Thread):
    """A thread that ends when its scheduler tells it to, unlike the program's own."""

    def __init__(self, serve: Serve, name: str, starting: set["WorkerThread"]) -> None:
        super().__init__(name=name)
        self._serve = serve
        self._starting = starting
        self._is_serving = False
        self.has_served = False

    @property
    def daemon(self) -> bool:  # type: ignore[override]
        # Before Python 3.13, starting or joining any other kind takes a global lock that is not
        # re-entrant. Our exit hook joins it, and threads that its tasks start are not daemons.
        return not self._is_serving

    def run(self) -> None:
        self._is_serving = True
        try:
            self._serve(lambda: self._starting.discard(self))
        finally:
            self._is_serving, self.has_served = False, True
            del self._serve


@functools.cache
def _worker_thread_class(thread_class: type) -> type[WorkerThread]:
    """gevent replaces Thread with a subclass, perhaps after our import. Only that can be joined."""
    if thread_class in WorkerThread.__mro__ or not isinstance(thread_class, type):
        return WorkerThread
    return type("WorkerThread", (WorkerThread, thread_class), {})


class ThreadSet:
    """Any thread may use it, since each change is one operation on a set."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.started: set[threading.Thread] | None = None  # if given, it gets every thread
        self._numbers = itertools.count()
        self._starting: set[WorkerThread] = set()
        self.unjoined: set[WorkerThread] = set()  # only whoever takes one out may join or poll it

    def without_threads(self) -> "ThreadSet":
        """Its successor in a forked child."""
        successor = ThreadSet(self.name)
        successor.started = self.started
        return successor

    def start(self, serve: Serve) -> WorkerThread:
        """Run `serve(on_arrival)` on a new thread. It calls that once the thread knows its role.

        The caller adds the thread to `unjoined`, where no handler can come before its release.
        """
        self._forget_the_dead()
        thread_class = _worker_thread_class(threading.Thread)
        thread = thread_class(serve, f"{self.name}_{next(self._numbers)}", self._starting)
        self._starting.add(thread)
        try:
            thread.start()
        except BaseException:
            self._starting.discard(thread)
            raise
        if self.started is not None:
            self.started.add(thread)
        return thread

    def is_starting_here(self) -> bool:
        """Whether this is one of its threads, running a finalizer on its way to its work."""
        return any(thread.ident == threading.get_ident() for thread in list(self._starting))

    def join(self) -> None:
        with contextlib.suppress(KeyError):
            while True:
                thread = self.unjoined.pop()
                if thread.ident != threading.get_ident():  # this one, or a dead one before it
                    thread.join()

    def _forget_the_dead(self) -> None:
        for thread in [thread for thread in list(self.unjoined) if thread.has_served]:
            with contextlib.suppress(KeyError):
                self.unjoined.remove(thread)
                if thread.is_alive():
                    self.unjoined.add(thread)
