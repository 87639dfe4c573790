"""The shared executor, for programs with only an operation or two to run."""

from collections.abc import Callable, Iterable

from fastexec._core.engine import CancellationToken, CancellationTokenEx, Task
from fastexec._core.values import Dispatch, Priority
from fastexec._executor import Executor

_shared: dict[str, Executor] = {}


def default_executor() -> Executor:
    """The executor behind run() and run_ex(), made on first use with default settings."""
    # Racing threads agree through setdefault. A lock could deadlock a signal handler.
    return _shared.get("default") or _shared.setdefault("default", Executor(name="fastexec"))


def run[T](
    worker: Callable[[CancellationTokenEx], T],
    reply: Callable[[Task[T]], object] | None = None,
    dispatch: Dispatch = Dispatch.WORKER,
) -> Task[T]:
    """Run `worker(token)` on the default executor.

    `reply`, `dispatch` and the errors are as in Executor.submit().
    """
    return default_executor().submit(worker, reply, dispatch=dispatch)


def run_ex[*Ts, T](
    worker: Callable[[CancellationTokenEx, *Ts], T],
    reply: Callable[[Task[T]], object] | None = None,
    priority: Priority = Priority.NORMAL,
    dispatch: Dispatch = Dispatch.WORKER,
    *,
    args: Iterable[object] = (),
    token: CancellationToken | None = None,
    timeout: float | None = None,
    queue_timeout: float | None = 0,
) -> Task[T]:
    """Run `worker(token, *args)` on the default executor.

    The arguments and errors are Executor.submit()'s.
    """
    return default_executor().submit(
        worker,
        reply,
        priority,
        dispatch,
        args=args,
        token=token,
        timeout=timeout,
        queue_timeout=queue_timeout,
    )
