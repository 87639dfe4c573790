"""Starting and joining a scheduler's threads.

A signal handler or finalizer may come here from anywhere, the inside of `threading` included.
So nothing here waits for a lock that the interrupted code could be holding.
"""

import contextlib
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


def holds_up_all_threads() -> bool:
    """Whether this is a handler inside the lock that every thread needs to start and to end."""
    return threading._active_limbo_lock._is_owned()  # type: ignore[attr-defined, no-any-return]


class Roster:
    """Any thread may use it, since each change is one operation on a set."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._numbers = itertools.count()
        self._starting: set[WorkerThread] = set()
        self.unjoined: set[WorkerThread] = set()  # only whoever takes one out may join or poll it

    def start(self, serve: Serve) -> WorkerThread:
        """Run `serve(on_arrival)` on a new thread. It calls that once the thread knows its role.

        The caller adds the thread to `unjoined`, where no handler can come before its release.
        """
        self._forget_the_dead()
        thread = WorkerThread(serve, f"{self._name}_{next(self._numbers)}", self._starting)
        self._starting.add(thread)
        try:
            thread.start()
        except BaseException:
            self._starting.discard(thread)
            raise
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
