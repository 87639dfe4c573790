"""Starting workers the way multiprocessing does: by fork, spawn or forkserver."""

import contextlib
import functools
import multiprocessing
import os
import pickle
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from multiprocessing import resource_sharer
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import Any

from fastexec._compat import forget_multiprocessing_children, popen_of
from fastexec._process.child import ChildEnds, run_initializer
from fastexec._process.exits import UNKNOWN_EXIT_CODE, ChildProcess
from fastexec._process.fork_safety import release_inherited_locks, wait_for_imports
from fastexec._process.pickling import Codec
from fastexec.futures._adapter import logging_initializer_failure
from fastexec.futures._child import InterruptibleChild
from fastexec.futures._descriptors import (
    RequestWithDescriptors,
    close_duplicates,
    close_pipes_of_failed_fork,
    duplicates,
    reduce_duplicate,
)

_launched: weakref.WeakSet[BaseProcess] = weakref.WeakSet()
_launching_threads: set[int] = set()
_daemon_flag_locks: dict[BaseProcess, threading.Lock] = {}


def _forget_inherited_workers() -> None:
    """After a bare os.fork(), multiprocessing would try to join the parent's workers at exit."""
    forget_multiprocessing_children(_launched)
    _launching_threads.clear()


os.register_at_fork(after_in_child=_forget_inherited_workers)


class MultiprocessingCodec(Codec):
    """Adds the reducers that multiprocessing has for connections, sockets and tensors."""

    def __init__(self, shares_main: bool) -> None:
        self.shares_main = shares_main

    @property
    def extra_reducers(self) -> dict[type, Callable[[Any], Any]]:
        registered: dict[type, Callable[[Any], Any]] = vars(ForkingPickler)["_extra_reducers"]
        return super().extra_reducers | registered | {resource_sharer.DupFd: reduce_duplicate}

    def dump_call(self, function: object, args: object, kwargs: object) -> list[bytes]:
        made: list[Any] = []
        outer = duplicates.set(made)
        try:
            parts = super().dump_call(function, args, kwargs)
        except BaseException:
            close_duplicates(made)
            raise
        finally:
            duplicates.reset(outer)
        return RequestWithDescriptors(parts, made) if made else parts


class ContextProcess:
    """A multiprocessing process, with the methods of a subprocess."""

    def __init__(self, wrapped: BaseProcess) -> None:
        assert wrapped.pid is not None
        self.wrapped = wrapped
        self.pid = wrapped.pid
        _poll_one_at_a_time(popen_of(wrapped))

    def poll(self) -> int | None:
        return self.wrapped.exitcode

    def wait(self) -> int:
        self.wrapped.join()
        exitcode = popen_of(self.wrapped).returncode
        return UNKNOWN_EXIT_CODE if exitcode is None else int(exitcode)


def _poll_one_at_a_time(popen: Any) -> None:
    """Starting any process polls all the others, and two polls at once can lose the exit code."""
    lock, original = threading.RLock(), type(popen).poll
    this: Any = weakref.proxy(popen)
    child = ChildProcess(popen.pid)

    def poll(flag: int = os.WNOHANG) -> Any:
        if not lock.acquire(blocking=flag != os.WNOHANG):
            return this.returncode
        try:
            # multiprocessing thinks that a child is still running if other code has reaped it.
            is_our_child = this.method != "forkserver"
            if original(this, flag) is None and is_our_child and child.poll() is not None:
                this.returncode = child.wait()
            return this.returncode
        finally:
            lock.release()

    popen.poll = poll


class ContextLauncher:
    makes_process_groups = False  # so the terminal's Ctrl-C, Ctrl-Z and input reach the workers

    def __init__(
        self, context: Any, initializer: functools.partial[object] | None, worker_count: int
    ) -> None:
        main = sys.modules["__main__"]
        self._uses_fork = uses_fork = context.get_start_method() == "fork"
        self.first_message: list[bytes] = []
        self._context = context
        self._initializer = initializer
        self._main_file = getattr(main, "__file__", None)
        # A notebook or `python -c` has no main script for a new interpreter to import.
        has_script = self._main_file is not None or getattr(main, "__spec__", None) is not None
        self.codec: Codec = MultiprocessingCodec(shares_main=uses_fork or has_script)
        # As in the standard pool, every fork is made before any thread of ours exists.
        self.launches_at_submit = worker_count if uses_fork else 1

    def launch(self, ends: ChildEnds) -> ContextProcess:
        if self._main_file is not None:  # Python deletes it when the script reaches its end
            vars(sys.modules["__main__"]).setdefault("__file__", self._main_file)
        worker_main = _WorkerMain(ends, self.codec, self._initializer)
        if self._uses_fork:
            worker_main.lasting_imports = wait_for_imports()
        process = self._context.Process(target=worker_main, daemon=False)
        _launched.add(process)
        with _not_reentered(), _allowed_children():
            try:
                process.start()
            except OSError as error:
                close_pipes_of_failed_fork(error)
                raise
        return ContextProcess(process)


def has_interrupted_a_launch() -> bool:
    """Whether this is a signal handler or finalizer inside multiprocessing's start of a process.

    Until it returns, multiprocessing can neither start another process nor see one end.
    """
    return threading.get_ident() in _launching_threads


@contextlib.contextmanager
def _not_reentered() -> Iterator[None]:
    thread = threading.get_ident()
    if has_interrupted_a_launch():
        raise RuntimeError("cannot start a worker process in the middle of starting another")
    _launching_threads.add(thread)
    try:
        yield
    finally:
        _launching_threads.discard(thread)


@contextlib.contextmanager
def _allowed_children() -> Iterator[None]:
    """Lift multiprocessing's ban on a daemon's children. Ours die with it, and leave no orphans."""
    this = multiprocessing.current_process()
    if not this.daemon and this not in _daemon_flag_locks:
        yield
        return
    with _daemon_flag_locks.setdefault(this, threading.Lock()):
        this.daemon = False
        try:
            yield
        finally:
            this.daemon = True


class _WorkerMain:
    """A worker process's main function. Only spawn and forkserver pickle it."""

    def __init__(
        self, ends: ChildEnds, codec: Codec, initializer: functools.partial[object] | None
    ) -> None:
        self._ends = ends
        self._codec = codec
        self._initializer = initializer
        self.lasting_imports: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        # Queues and locks in the initializer's arguments can be pickled now, and only now.
        initializer = b"".join(self._codec.dump(self._initializer, to_worker=True))
        return _unpickle_worker_main, ([DupFd(end) for end in self._ends], self._codec, initializer)

    def __call__(self) -> None:
        release_inherited_locks(self.lasting_imports)
        InterruptibleChild(self._ends, self._codec).serve(self._initialize)

    def _initialize(self) -> None:
        with logging_initializer_failure():
            run_initializer(self._initializer)


def _unpickle_worker_main(ends: list[Any], codec: Codec, initializer: bytes) -> _WorkerMain:
    return _WorkerMain(ChildEnds(*(end.detach() for end in ends)), codec, pickle.loads(initializer))
