# The docstrings here repeat the compiled ones, for editors, and may add an `Args:` section.

from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, Protocol, Self, final, overload
from weakref import ReferenceType

from typing_extensions import disjoint_base

from fastexec._core.retry import Retry
from fastexec._core.thread_set import ThreadSet
from fastexec._core.values import (
    CancelReason,
    Dispatch,
    ExecutorStats,
    Priority,
    TaskSnapshot,
    TaskState,
)

# Tokens

@disjoint_base
class CancellationToken:
    """Tells a piece of work whether it should stop. Tokens come from a source or a task."""

    @property
    def is_cancelled(self) -> bool:
        """Whether cancellation has been requested. Once True, it stays True."""
    def throw_if_cancelled(self) -> None:
        """Raise OperationCancelled if cancellation has been requested."""

class CancellationTokenEx(CancellationToken):
    """A token that also says why and when it was cancelled, and can be waited for."""

    @property
    def reason(self) -> CancelReason | None:
        """The CancelReason, or None while it is not cancelled."""
    @property
    def cancellation_message(self) -> str | None:
        """The canceller's message, or None while it is not cancelled."""
    @property
    def cancelled_at(self) -> float | None:
        """When it was cancelled, on time.monotonic()'s clock, or None."""
    def wait_for_cancellation(self, timeout: float | None = None) -> bool:
        """Block until it is cancelled (True) or `timeout` seconds pass (False).

        Raises ValueError if `timeout` is negative.
        """
    def register(
        self, callback: Callable[[CancellationTokenEx], object]
    ) -> CancellationRegistration:
        """Call `callback(token)` once on cancellation, or at once if that has happened.

        Raises TypeError if `callback` is not callable or is async. What it raises is logged.
        """

@final
class CancellationRegistration:
    """A callback's place on a token. Leaving it as a context manager unregisters it."""

    def unregister(self) -> bool:
        """Return True if this kept the callback from running. It never waits for a running one."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *exc_info: object) -> None: ...

@disjoint_base
class CancellationTokenSource:
    """Makes a token, and holds the right to cancel it."""

    def __init__(self) -> None: ...
    @property
    def token(self) -> CancellationToken:
        """The token to hand to the work."""
    def cancel(self) -> bool:
        """Cancel the token and run its callbacks. Return True only to the first canceller."""
    @staticmethod
    def new() -> CancellationTokenSource:
        """A new CancellationTokenSource."""
    @staticmethod
    def new_ex() -> CancellationTokenSourceEx:
        """A new CancellationTokenSourceEx."""
    @staticmethod
    def new_timeout(seconds: float) -> CancellationTokenSourceEx:
        """A source that cancels itself after `seconds`. Raises ValueError if they are negative."""

class CancellationTokenSourceEx(CancellationTokenSource):
    """A source with reasons and a deadline. Any of `parent_tokens` cancels it, as does `timeout`.

    Raises TypeError if a parent is not a token, and ValueError if `timeout` is negative.
    """

    def __init__(self, *parent_tokens: CancellationToken, timeout: float | None = None) -> None: ...
    @property
    def token(self) -> CancellationTokenEx:
        """The token to hand to the work."""
    def cancel_with_reason(self, reason: CancelReason, message: str = "") -> bool:
        """Like cancel(), recording a `reason` and a `message`.

        Raises ValueError unless `reason` is a CancelReason, and TypeError unless `message` is text.
        """
    def cancel_after(self, seconds: float | None) -> None:
        """Cancel with TIMEOUT in `seconds`, replacing any deadline. None removes the deadline.

        Raises ValueError if `seconds` is negative.
        """

def current_token() -> CancellationTokenEx:
    """The token of the task that is running here. Outside a task, one that is never cancelled."""

def next_step() -> bool:
    """For a process task that is a series of steps: whether to go on to the next.

    It is False once a more urgent task has been submitted, and the body should then return what it
    has. The task's error, even a crash, has a `step` that counts the calls that were True.
    Anywhere else this is always True.
    """

# Tasks and replies

@disjoint_base
class Task[T](Future[T]):
    """One accepted piece of work. It is a concurrent.futures.Future, and can be awaited."""

    @property
    def state(self) -> TaskState:
        """The TaskState."""
    @property
    def token(self) -> CancellationTokenEx:
        """The token that the body receives. With `retry`, each attempt gets a child of it."""
    @property
    def name(self) -> str | None:
        """The name that it was submitted with, or None."""
    def result(self, timeout: float | None = None) -> T:
        """Wait up to `timeout` seconds for the body's return value, or raise what it raised.

        Raises OperationCancelled if the task was cancelled, TimeoutError if time runs out, and
        RuntimeError where wait_for() does.
        """
    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Like result(), but return what the body raised, or None."""
    def cancel(self) -> bool:
        """Cancel a queued task, or signal a running one's token. Return whether it is CANCELLED.

        A running future of fastexec.futures is left alone.
        """
    def wait_for(self, timeout: float | None = None) -> bool:
        """Block until the task is done (True) or `timeout` seconds pass (False).

        Raises ValueError if `timeout` is negative. Raises RuntimeError if a task waits for itself
        with no timeout, or a forked child waits for its parent's task.
        """
    def cancel_with_reason(self, reason: CancelReason, message: str = "") -> bool:
        """Like cancel(), recording a `reason` and a `message`.

        Raises ValueError unless `reason` is a CancelReason, and TypeError unless `message` is text.
        """
    def join(self, timeout: float | None = None) -> T:
        """Like result(), but with no `timeout` a worker runs this task or its descendants itself.

        Raises RecursionError if joins nest too deeply for the thread's stack.
        """
    @overload
    def then[R](
        self,
        worker: Callable[[CancellationTokenEx, T], R],
        reply: Callable[[Task[R]], object] | None = None,
        priority: Priority | None = None,
        dispatch: Dispatch = ...,
        *,
        token: CancellationToken | None = None,
        timeout: float | None = None,
        executor: ExecutorBase | None = None,
    ) -> Task[R]:
        """Run `worker(token, result, *args)` after this task succeeds, and return that task.

        It holds no thread meanwhile, and fails or is cancelled if this task is. The options and
        errors are submit()'s, but a full queue only delays it. `priority` and `executor` default
        to this task's, or the executor to `continue_on`, or after a process task to the default.
        """
    @overload
    def then[R, *Ts](
        self,
        worker: Callable[[CancellationTokenEx, T, *Ts], R],
        reply: Callable[[Task[R]], object] | None = None,
        priority: Priority | None = None,
        dispatch: Dispatch = ...,
        *,
        args: Iterable[object],
        token: CancellationToken | None = None,
        timeout: float | None = None,
        executor: ExecutorBase | None = None,
    ) -> Task[R]:
        """Run `worker(token, result, *args)` after this task succeeds, and return that task.

        It holds no thread meanwhile, and fails or is cancelled if this task is. The options and
        errors are submit()'s, but a full queue only delays it. `priority` and `executor` default
        to this task's, or the executor to `continue_on`, or after a process task to the default.
        """
    def kill(self) -> None:
        """Cancel a task of a process executor, killing its worker process if it has started.

        Raises RuntimeError for a task that runs on a thread.
        """
    def snapshot(self) -> TaskSnapshot:
        """The task at one instant, as a TaskSnapshot."""
    def __await__(self) -> Generator[Any, None, T]: ...

@final
class Overridable:
    def __new__(cls, getter: Any) -> Overridable: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Any: ...

def is_announced(future: Any) -> bool: ...
def add_waiter(future: Any, waiter: object) -> bool: ...
def remove_waiter(future: Any, waiter: object) -> None: ...
def remove_done_callback(task: Task[Any], callback: object) -> None: ...
def finish_announcing(task: Any) -> None: ...
def check_synchronize(timeout: float | None = 0) -> int:
    """Run the replies that wait for the main thread, and return how many ran.

    If there are none, wait up to `timeout` seconds for the first. Raises RuntimeError on any
    other thread, and ValueError if `timeout` is negative.
    """

def synchronize_fileno() -> int:
    """A descriptor that is readable while replies wait. Watch it, but do not read or close it."""

@final
class Signal:
    def set(self) -> None: ...
    def wait(self, deadline: float = ...) -> bool: ...

@final
class FinishedFutures:
    @property
    def futures(self) -> deque[Any]: ...
    @property
    def signal(self) -> Signal: ...

# Inside a task

class _Blocker(Protocol):
    def is_releasable(self) -> object: ...
    def block(self) -> object: ...

def fork[T, *Ts](worker: Callable[[CancellationTokenEx, *Ts], T], /, *args: *Ts) -> Task[T]:
    """In a task: start `worker(token, *args)` as its child, and return the child's Task.

    The child has its priority, is cancelled with it, and does not count towards `queue_capacity`.
    Raises RuntimeError outside the body of a task that runs on a thread.
    """

def defer[*Ts](fn: Callable[[*Ts], object], /, *args: *Ts) -> None:
    """Call `fn(*args)` when the current body returns, whatever its outcome, last deferred first.

    Raises RuntimeError outside a task's body. What `fn` raises is logged.
    """

def managed_block(blocker: _Blocker) -> None:
    """Call `blocker.block()` inside blocking(), until it or `blocker.is_releasable()` is true.

    Raises OperationCancelled, between calls, if the current task has been cancelled.
    """

def may_run_long() -> bool:
    """Have a spare worker take this task's place until its body returns. False if none can."""

@final
class blocking:
    """A context manager for code in which a task blocks. A spare worker takes the task's place.

    Outside a task of the native thread executor it does nothing.
    """

    def __enter__(self) -> None: ...
    def __exit__(self, *exc_info: object) -> None: ...

# For the reactor

@disjoint_base
class Event:
    """threading.Event's methods, in an event that can be watched and whose wait pumps replies."""

    def is_set(self) -> bool:
        """Whether it is set."""
    def set(self) -> None:
        """Set it, waking every waiter and signalling every watch."""
    def clear(self) -> None:
        """Unset it."""
    def wait(self, timeout: float | None = None) -> bool:
        """Block until it is set (True) or `timeout` seconds pass (False)."""
    def _token(self) -> CancellationTokenEx: ...

@final
class Ticker:
    def set(self, delay: float, period: float, callback: Callable[[], object]) -> None: ...
    def cancel(self) -> None: ...

@final
class Promise:
    def __new__(
        cls, scheduler: Scheduler, priority: Priority, parent: CancellationToken | None
    ) -> Promise: ...
    @property
    def task(self) -> Task[Any]: ...
    def claim(self) -> bool: ...
    def unclaim(self) -> None: ...
    def succeed(self, result: object) -> None: ...
    def fail(self, error: BaseException) -> None: ...

@final
class Scope:
    def __new__(
        cls,
        scheduler: Scheduler,
        outer: Scope | None,
        priority: Priority | None,
        token: CancellationToken | None,
        timeout: float | None,
    ) -> Scope: ...
    @property
    def scheduler(self) -> Scheduler: ...
    @property
    def priority(self) -> Priority: ...
    @property
    def token(self) -> CancellationToken | None: ...
    @property
    def is_closed(self) -> bool: ...
    @property
    def is_empty(self) -> bool: ...
    def submit[T](
        self,
        worker: Callable[..., T],
        reply: Callable[[Task[T]], object] | None,
        priority: Priority | None,
        dispatch: Dispatch,
        args: Iterable[object],
        token: CancellationToken | None,
        timeout: float | None,
        queue_timeout: float | None,
        raises: bool,
        kwargs: Mapping[str, object] | None = None,
        name: str | None = None,
        retry: Retry | None = None,
    ) -> Task[T] | None: ...
    def fire[T](
        self,
        callback: Callable[..., T],
        args: tuple[Any, ...],
        even_if_draining: bool = False,
        by_hand: bool = False,
    ) -> Task[T] | None: ...
    @property
    def timeout(self) -> float | None: ...
    def token_with(self, token: CancellationToken | None) -> CancellationToken | None: ...
    def is_busy_here(self) -> bool: ...
    def close(self) -> None: ...
    def cancel(self) -> None: ...
    def wait(self, timeout: float | None) -> bool: ...
    def wait_for_quiet(self) -> None: ...
    def wait_to_close(self) -> None: ...

@final
class Interest:
    def __new__(cls, descriptor: int, writes: bool) -> Interest: ...
    def arm(self, callback: Callable[[], object]) -> None: ...
    def disarm(self) -> None: ...
    def close(self) -> None: ...

def live[T](references: set[ReferenceType[T]]) -> list[T]: ...

# Scheduling

@disjoint_base
class Runner:
    ready: bool
    def prepare(self) -> bool: ...
    def run(self, task: Task[Any], token: CancellationTokenEx) -> Any: ...
    def close(self) -> None: ...

def take_request(task: Task[Any]) -> tuple[list[bytes], tuple[Any, ...]]: ...
def priority_of(task: Task[Any]) -> int: ...
def error_translator(task: Task[Any]) -> Callable[[BaseException], BaseException] | None: ...
def stop_request_of(task: Task[Any]) -> int: ...

@final
class Scheduler:
    def __new__(
        cls,
        worker_count: int,
        queue_capacity: int | None = None,
        *,
        min_workers: int = 0,
        idle_timeout: float | None = 60.0,
        max_spare_workers: int = 256,
        name: str | None = None,
        make_runner: Callable[[], Runner] = ...,
        covers_waits: bool = True,
        is_helper: bool = False,
        executor_after: Callable[[], ExecutorBase] | None = None,
        pickle_call: Callable[[object, object, object], list[bytes]] | None = None,
        on_urgent_task: Callable[[int], None] | None = None,
    ) -> Scheduler: ...
    @property
    def name(self) -> str: ...
    @property
    def failure(self) -> BaseException | None: ...
    @property
    def thread_set(self) -> ThreadSet: ...
    @property
    def closed(self) -> bool: ...
    @property
    def in_processes(self) -> bool: ...
    @property
    def dependents(self) -> set[ReferenceType[Any]]: ...
    def stop_dependents(self, cancel: bool) -> None: ...
    def close_dependents(self, cancel: bool) -> None: ...
    def refusal(self) -> Exception: ...
    def is_busy_here(self) -> bool: ...
    def is_guarded_here(self) -> bool: ...
    def wait_for_quiet(self) -> None: ...
    def spawn_workers(self, arriving: int = 0) -> bool: ...
    def unfinished_tasks(self, most: int = ...) -> list[Task[Any]]: ...
    def close(self, halt: bool) -> None: ...
    def resize(self, worker_count: int) -> None: ...
    def stats(self) -> ExecutorStats: ...
    def wait_for_idle(self, timeout: float | None = None) -> bool: ...
    def shutdown(
        self, cancel_queued: bool, signal_running: bool, wait: bool, keep: int = 0
    ) -> None: ...

@final
class ReentrancyGuard:
    def __new__(cls, scheduler: Scheduler) -> ReentrancyGuard: ...
    def __enter__(self) -> None: ...
    def __exit__(self, exc_type: object, exc_value: object, traceback: object) -> None: ...

@disjoint_base
class ExecutorBase:
    def __init__(self, scheduler: Scheduler) -> None: ...

class NativeExecutorBase(ExecutorBase):
    def submit[T, *Ts](
        self,
        worker: Callable[[CancellationTokenEx, *Ts], T],
        reply: Callable[[Task[T]], object] | None = None,
        priority: Priority = ...,
        dispatch: Dispatch = ...,
        *,
        args: Iterable[object] = (),
        token: CancellationToken | None = None,
        timeout: float | None = None,
        queue_timeout: float | None = 0,
        affinity: Hashable = None,
        translate_error: Callable[[BaseException], BaseException] | None = None,
        kwargs: Mapping[str, object] | None = None,
        name: str | None = None,
        retry: Retry | None = None,
    ) -> Task[T]:
        """Queue `worker(token, *args)`, and return its Task. `reply(task)` runs after it.

        Raises QueueFull if there is no room, ExecutorShutdown after shutdown, and TypeError or
        ValueError for a bad argument. docs/executor.md describes every option.

        Args:
            worker: The body. On a thread, it runs in a copy of the caller's contextvars context.
            reply: Called once with the task when it is done, whatever its outcome.
            priority: The lane that it waits in.
            dispatch: Where the reply runs.
            args: The body's arguments, after the token.
            token: A parent token that cancels the task.
            timeout: Seconds from its start until it is cancelled with TIMEOUT.
            queue_timeout: Seconds to wait for room in the queue, or None for no limit.
            affinity: On processes, any hashable. A worker prefers a task with the same one as its
                last task.
            translate_error: On processes, a task that has started and then raises, crashes or is
                stopped ends with `translate_error(error)` instead.
            kwargs: The body's keyword arguments.
            name: What a trace, a log and its repr() call it.
            retry: When to run the body again. `timeout` is then for each attempt.
        """
    def try_submit[T, *Ts](
        self,
        worker: Callable[[CancellationTokenEx, *Ts], T],
        reply: Callable[[Task[T]], object] | None = None,
        priority: Priority = ...,
        dispatch: Dispatch = ...,
        *,
        args: Iterable[object] = (),
        token: CancellationToken | None = None,
        timeout: float | None = None,
        queue_timeout: float | None = 0,
        affinity: Hashable = None,
        translate_error: Callable[[BaseException], BaseException] | None = None,
        kwargs: Mapping[str, object] | None = None,
        name: str | None = None,
        retry: Retry | None = None,
    ) -> Task[T] | None:
        """Like submit(), but return None if the queue is full or the executor is shut down."""

@disjoint_base
class StandardExecutorBase(ExecutorBase):
    def __init__(
        self, scheduler: Scheduler, standard_class: type, skipped_submit: object
    ) -> None: ...
    def submit[**P, T](self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Task[T]:
        """Queue `fn(*args, **kwargs)`, and return its Task, which is a Future.

        Raises RuntimeError after shutdown, and BrokenExecutor if the pool is broken.
        """

def scheduler_of(executor: ExecutorBase) -> Scheduler: ...
def take_out_call(task: Task[Any]) -> tuple[Any, ...] | None: ...
def use_standard_submit(executor: StandardExecutorBase) -> None: ...
def submit_call[T](
    scheduler: Scheduler,
    fn: Callable[..., T],
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None,
) -> Task[T]: ...
def is_native(task: Task[Any]) -> bool: ...
def has_no_spare() -> bool: ...
def count_restart() -> None: ...
def name_of_function(function: object) -> str: ...
def swap_trace(scheduler: Scheduler, expected: object, trace: object) -> bool: ...
def trace_here() -> Any: ...

# parallel_for() and map()

def address_in(data: object) -> int: ...
def submit_loop(
    scheduler: Scheduler,
    kernel: int,
    data: int,
    kept: object,
    count: int,
    grain: int,
    reply: Callable[[Task[None]], object] | None,
    priority: Priority,
    dispatch: Dispatch,
    token: CancellationToken | None,
    timeout: float | None,
    name: str,
) -> Task[None]: ...

@disjoint_base
class ItemIterator[T]:
    def __iter__(self) -> Iterator[T]: ...
    def __next__(self) -> T: ...
    def _hold(self, items: list[T]) -> None: ...
    def _holds_items(self) -> bool: ...

def take_items[T](iterator: Iterator[T], count: int, seconds: float, items: list[T]) -> bool: ...
def run_item[T](
    token: CancellationToken, worker: Callable[..., T], item: object
) -> tuple[T, float]: ...
def run_items(
    token: CancellationToken,
    worker: Callable[..., object],
    items: list[object],
    stops_at_error: bool,
    seconds: float,
) -> tuple[list[Any], dict[int, BaseException], float]: ...

# The process

def log_unread_failures() -> None: ...
def is_exiting() -> bool: ...
def refuse_new_work() -> None: ...
def threads_are_green() -> bool: ...
def leave_parents_greenlets() -> None: ...
def all_schedulers() -> list[Scheduler]: ...
def refuse_new_schedulers() -> None: ...
def become_main_thread() -> None: ...

# Tokens in worker processes

@final
class SharedToken(CancellationTokenEx):
    def _deliver(self) -> None: ...
    def _run[T](
        self, function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any] | None
    ) -> T: ...

@final
class TokenMirror:
    def detach(self) -> None: ...

@final
class TokenBridge:
    def __new__(cls, descriptor: int) -> TokenBridge: ...
    def attach(self, token: CancellationToken, cancel_socket: int) -> TokenMirror: ...
    @property
    def was_received(self) -> bool: ...
    @property
    def step(self) -> int: ...
    def ask_to_yield(self) -> None: ...
    def receive(self) -> SharedToken: ...

# System calls

def transfer_now(descriptor: int, buffer: memoryview, writes: bool) -> int: ...
def pidfd_open(pid: int) -> int: ...
def memfd_create(name: bytes) -> int: ...

# The debug build

def live_objects() -> dict[str, int] | None: ...

# Arguments

def checked_count(value: object, name: str, minimum: int) -> int: ...
def checked_seconds(value: object, name: str) -> float: ...
def deadline_after(timeout: float | None) -> float: ...
def seconds_left(deadline: float) -> float: ...
def check_function(value: object, name: str) -> int: ...
