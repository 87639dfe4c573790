"""A worker process of fastexec.futures, which Ctrl-C reaches as it does the standard pool's."""

import signal
from collections.abc import Callable
from types import FrameType
from typing import Any

from fastexec._core.engine import SharedToken
from fastexec._core.green import unpatched
from fastexec._core.values import CancelReason
from fastexec._process.child import Child, ChildEnds
from fastexec._process.pickling import Codec


class InterruptibleChild(Child):
    """Ctrl-C raises in the running call. Unlike a standard worker, an idle one survives it."""

    def __init__(self, ends: ChildEnds, codec: Codec) -> None:
        self._main_thread = unpatched("_thread", "get_ident")()
        self._is_in_call = False
        self._was_interrupted = False  # since the current call began to arrive
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._on_ctrl_c)
        super().__init__(ends, codec)

    def serve(self, initialize: Callable[[], object]) -> None:
        super().serve(lambda: self._run_interruptibly(initialize))

    def _run_task(self) -> object:
        self._was_interrupted = False
        return super()._run_task()

    def _call(
        self,
        token: SharedToken,
        function: Callable[..., object],
        args: tuple[Any, ...],
        kwargs: dict[str, Any] | None,
    ) -> object:
        if kwargs is None:  # a continuation, which is a native task
            return super()._call(token, function, args, kwargs)
        if self._must_pass_on_ctrl_c(token):
            self._was_interrupted = True
        return self._run_interruptibly(token._run, function, args, kwargs)

    def _run_interruptibly(self, function: Callable[..., object], *args: object) -> object:
        try:
            self._is_in_call = True
            if self._was_interrupted:
                raise KeyboardInterrupt
            return function(*args)
        finally:
            self._is_in_call = False

    def _on_ctrl_c(self, number: int, frame: FrameType | None) -> None:
        # The terminal's signal and the one that we pass on are the same Ctrl-C.
        is_repeat = self._was_interrupted and self._token is not None and self._token.is_cancelled
        self._was_interrupted = True
        if self._is_in_call and not is_repeat:
            raise KeyboardInterrupt

    def _on_cancellation(self, token: SharedToken) -> None:
        super()._on_cancellation(token)
        if self._is_in_call and self._must_pass_on_ctrl_c(token):
            signal.pthread_kill(self._main_thread, signal.SIGINT)

    def _must_pass_on_ctrl_c(self, token: SharedToken) -> bool:
        """The pool cancels with SHUTDOWN only after Ctrl-C, which may have reached only the parent.

        An initializer may have chosen to ignore Ctrl-C, or to handle it in its own way.
        """
        return (
            token.reason is CancelReason.SHUTDOWN
            and signal.getsignal(signal.SIGINT) == self._on_ctrl_c
        )
