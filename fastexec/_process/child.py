"""A worker process: it starts, then runs one task at a time until the parent closes the pipe."""

import contextlib
import contextvars
import functools
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from fastexec._core.engine import SharedToken, TokenBridge, current_token, leave_parents_greenlets
from fastexec._core.green import unpatched
from fastexec._on_demand import Demand, fetchers
from fastexec._process import reports
from fastexec._process.channel import Channel, ChannelBroken
from fastexec._process.killing import die_when_closed
from fastexec._process.names import initialized_globals, names_used_by
from fastexec._process.pickling import Codec, PackedError, load_function


class ChildEnds(NamedTuple):
    """The descriptors that a worker process is started with."""

    requests: int
    replies: int
    cancel_socket: int  # a byte means that a token was cancelled; EOF, that the parent is gone
    shared_memory: int


class Child:
    def __init__(self, ends: ChildEnds, codec: Codec) -> None:
        self.channel = Channel(ends.requests, ends.replies)
        self._codec = codec
        self._bridge = TokenBridge(ends.shared_memory)
        self._token: SharedToken | None = None
        self._may_send = False  # whether the parent waits for a message, and none is on its way
        for descriptor in ends:
            os.set_inheritable(descriptor, False)
        os.close(ends.shared_memory)
        leave_parents_greenlets()
        fetchers.append(self._fetch)
        reports.senders.append(self._send_report)
        # Our threads inherit this mask, so that signals interrupt the one that runs tasks.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            die_when_closed(ends.cancel_socket)
            read = functools.partial(unpatched("os", "read"), ends.cancel_socket, 64)
            unpatched("_thread", "start_new_thread")(self._listen_for_cancellations, (read,))
        except RuntimeError:  # the system is short of process ids, and the parent will try again
            os._exit(os.EX_TEMPFAIL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def serve(self, initialize: Callable[[], object]) -> None:
        """Report on initializing, and then on each task."""
        with contextlib.suppress(ChannelBroken):
            self.channel.exchange(self._attempt(initialize))
            while True:
                self.channel.exchange(self._attempt(self._run_task))

    def _attempt(self, action: Callable[[], object]) -> list[Any]:
        """The reply that reports on an action: (its result, None) or (None, its error)."""
        try:
            return self._codec.dump((action(), None), to_worker=False)
        except ChannelBroken:
            raise
        except BaseException as error:
            return self._codec.dump((None, PackedError.of(error, self._codec)), to_worker=False)
        finally:
            flush_output()

    def _run_task(self) -> object:
        self._token = token = self._bridge.receive()
        reference, args, kwargs = self.channel.load()
        function = load_function(reference)
        self._may_send = True
        try:
            return self._call(token, function, args, kwargs)
        finally:
            self._send_report()
            self._may_send = False

    def _send_report(self) -> None:
        if self._may_send and (report := reports.take_report()) is not None:
            self._ask(report)

    def _ask(self, message: object) -> Any:
        self._may_send = False  # a signal handler may log meanwhile
        try:
            self.channel.exchange(self._codec.dump(message, to_worker=False))
            return self.channel.load()
        finally:
            self._may_send = True

    def _call(
        self,
        token: SharedToken,
        function: Callable[..., object],
        args: tuple[Any, ...],
        kwargs: dict[str, Any] | None,
    ) -> object:
        return contextvars.copy_context().run(token._run, function, args, kwargs)

    def _fetch(self, number: int) -> object:
        if current_token() is not self._token:  # only then is the parent waiting for a message
            raise RuntimeError("an OnDemand can be fetched only by a task's own body")
        value, error = self._ask(Demand(number))
        if error is not None:
            raise error.unpack()
        return value

    def _listen_for_cancellations(self, read: Callable[[], bytes]) -> None:
        """Run a cancelled token's callbacks and wake its waiters. Polling works without this."""
        while read():
            if (token := self._token) is not None:
                self._on_cancellation(token)

    def _on_cancellation(self, token: SharedToken) -> None:
        token._deliver()


def serve_native(ends: ChildEnds) -> None:
    """The main function of a native executor's worker, whose first message is its initializer."""
    _lead_a_process_group()
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    reports.forget_inherited_handlers()
    child = Child(ends, Codec())

    def initialize() -> None:
        child.channel.exchange([])
        sys.argv[:], initializer = child.channel.load()
        run_initializer(initializer)

    child.serve(initialize)


def _lead_a_process_group() -> None:
    """Start a process group, so that Ctrl-C misses this worker and its children die with it."""
    os.setpgid(0, 0)
    signal.signal(signal.SIGINT, lambda *_: None)  # unlike SIG_IGN, not passed on to programs
    for stop in (signal.SIGTTIN, signal.SIGTTOU):  # sent to a background group using its terminal
        signal.signal(stop, signal.SIG_IGN)


def flush_output() -> None:
    """Flush after each task, since a later one may get this process killed."""
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 (contextlib.suppress would cost more than the flush)
            stream.flush()
        except AttributeError, OSError, ValueError:
            pass


def run_initializer(initializer: functools.partial[object] | None) -> None:
    """Run the initializer, and record the globals that it binds or uses for by-value functions."""
    if initializer is None:
        return
    names = getattr(initializer.func, "__globals__", {})
    before = dict(names)
    initializer()
    if names:
        named = names_used_by(initializer.func.__code__)
        module = names.get("__name__", "")
        initialized_globals["__main__" if module == "__mp_main__" else module] = {
            name: value
            for name, value in names.items()
            if name in named or name not in before or before[name] is not value
        }
