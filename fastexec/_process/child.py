"""The life of a worker process: start, then one task at a time until the parent hangs up."""

import contextlib
import contextvars
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import NamedTuple

from fastexec._core.engine import SharedToken, TokenBridge
from fastexec._process.channel import Channel, ChannelBroken, die_when_closed
from fastexec._process.pickling import PackedError, Parts, dump, shared_modules


class ChildEnds(NamedTuple):
    """The descriptors that a worker process is started with."""

    requests: int
    replies: int
    doorbell: int  # a byte says that a token was cancelled, and closing says the parent is gone
    shared_memory: int


def serve(ends: ChildEnds) -> None:
    _stand_apart(ends)
    with contextlib.suppress(ChannelBroken):
        _Child(ends).serve()


def _stand_apart(ends: ChildEnds) -> None:
    """Lead a process group: Ctrl-C passes it by, and whatever a task starts dies with it."""
    os.setpgid(0, 0)
    die_when_closed(ends.doorbell)
    for descriptor in ends:
        os.set_inheritable(descriptor, False)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGINT, lambda *_: None)  # unlike SIG_IGN, not passed on to programs
    for stop in (signal.SIGTTIN, signal.SIGTTOU):  # sent to a background group using its terminal
        signal.signal(stop, signal.SIG_IGN)


class _Child:
    def __init__(self, ends: ChildEnds) -> None:
        self._channel = Channel(ends.requests, ends.replies)
        self._bridge = TokenBridge(ends.shared_memory)
        self._token: SharedToken | None = None
        os.close(ends.shared_memory)
        threading.Thread(
            target=self._answer_doorbell, args=(ends.doorbell,), name="fastexec-tokens", daemon=True
        ).start()

    def serve(self) -> None:
        self._channel.send(_attempt(self._initialize))
        while True:
            self._channel.wait()
            self._channel.send(_attempt(self._run_task))

    def _initialize(self) -> None:
        sys.argv[:], initializer = self._channel.receive()
        if initializer is not None:
            _share_module_of(initializer)
            initializer()

    def _run_task(self) -> object:
        self._token = token = self._bridge.receive()
        function, args, kwargs = self._channel.receive()
        if kwargs is not None:
            return token._run(function, args, kwargs)
        return contextvars.copy_context().run(token._run, function, (token, *args), {})

    def _answer_doorbell(self, doorbell: int) -> None:
        """Polling a token needs no help, but its callbacks and waiters need a thread."""
        while os.read(doorbell, 64):
            if (token := self._token) is not None:
                token._deliver()


def _attempt(action: Callable[[], object]) -> Parts:
    """The reply that reports on an action: (its result, None) or (None, its error)."""
    try:
        return dump((action(), None), to_worker=False)
    except ChannelBroken:
        raise
    except BaseException as error:
        return dump((None, PackedError.of(error)), to_worker=False)
    finally:
        _flush_output()


def _flush_output() -> None:
    """A later task may get this process killed, and this one's output should not go with it."""
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 (contextlib.suppress would cost more than the flush)
            stream.flush()
        except (AttributeError, OSError, ValueError):
            pass


def _share_module_of(initializer: functools.partial[object]) -> None:
    """An importable initializer sets globals in its real module, where lambdas should see them."""
    names = getattr(initializer.func, "__globals__", {})
    module = names.get("__name__", "")
    if module in sys.modules and vars(sys.modules[module]) is names:
        shared_modules.add(module)
