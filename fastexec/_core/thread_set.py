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

    def __init__(self, serve: Serve, name: str, starting: set[WorkerThread]) -> None:
        super().__init__(name=name)
        self._serve = serve
        self._starting = starting
        self._is_serving = False
        self.has_served = False

    @property
    def daemon(self) -> bool:  # type: ignore[override]
        # Python must not join it at exit, as our exit hook does that once its work is done. While
        # it serves it is no daemon, since threads that its tasks start inherit the flag.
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

    def without_threads(self) -> ThreadSet:
        """An empty set with the same settings, for a forked child."""
        successor = ThreadSet(self.name)
        successor.started = self.started
        return successor

    def start(self, serve: Serve) -> WorkerThread:
        """Run `serve(on_arrival)` on a new thread. It calls that once it is marked as a worker.

        The compiled caller adds the thread to `unjoined`. If that were done here, a signal handler
        could try to join the thread before its gate had been opened.
        """
        self._forget_finished()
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
        """Whether this is one of its threads, running a finalizer before it has begun to serve."""
        return any(thread.ident == threading.get_ident() for thread in list(self._starting))

    def join(self) -> None:
        with contextlib.suppress(KeyError):
            while True:
                thread = self.unjoined.pop()
                # An equal id is this thread's, or a dead thread's that it has reused.
                if thread.ident != threading.get_ident():
                    thread.join()

    def _forget_finished(self) -> None:
        for thread in [thread for thread in list(self.unjoined) if thread.has_served]:
            with contextlib.suppress(KeyError):
                self.unjoined.remove(thread)
                if thread.is_alive():
                    self.unjoined.add(thread)
