"""The native executor, on processes."""

from collections.abc import Callable, Iterable

from fastexec._core.engine import ExecutorBase, checked_count
from fastexec._executor import Executor, bind_initializer
from fastexec._process.launch import InterpreterLauncher
from fastexec._process.mapping import ProcessChunkRunner
from fastexec._process.process_set import ProcessSet
from fastexec._process.runner import process_scheduler
from fastexec._resources import usable_cpu_count

_MOST_FORKS = 8  # each delays the first task, and may never be needed


class ProcessExecutor(Executor):
    """An Executor whose bodies run in worker processes. Replies run in this one.

    The token is live in the worker. A worker that dies fails only its own task, with
    WorkerCrashed, and is replaced. The other arguments, and the errors, are Executor's.

    Args:
        initializer: Called in each new process. If it raises, every later task fails with
            BrokenProcessPool. If it or `initargs` cannot be pickled, this call raises.
        max_tasks_per_worker: Tasks after which a worker is replaced. The default is no limit.
        memory_limit: Resident bytes past which a worker is killed, and its task fails with
            WorkerCrashed. The default is no limit.
        kill_grace: Seconds from a task's `timeout`, or from Ctrl-C in a `with` block, until its
            worker is killed.
        kill_on_cancel: Kill the worker `kill_grace` seconds after any cancellation, too.
        fork_first: Have the first submit fork up to eight workers, if the program has no other
            thread by then. Otherwise workers are fresh interpreters.
    """

    _chunk_runner = ProcessChunkRunner

    def __init__(
        self,
        worker_count: int | None = None,
        queue_capacity: int | None = None,
        *,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[object] = (),
        max_tasks_per_worker: int | None = None,
        memory_limit: int | None = None,
        kill_grace: float = 1.0,
        kill_on_cancel: bool = False,
        fork_first: bool = False,
        min_workers: int = 0,
        idle_timeout: float | None = 60.0,
        max_spare_workers: int = 0,
        name: str | None = None,
    ) -> None:
        count = usable_cpu_count() if worker_count is None else worker_count
        forks = min(checked_count(count, "worker_count", 1), _MOST_FORKS) if fork_first else 0
        self._process_set = ProcessSet(
            InterpreterLauncher(bind_initializer(initializer, initargs), forks),
            max_tasks=max_tasks_per_worker,
            memory_limit=memory_limit,
            kill_grace=kill_grace,
            kill_on_cancel=kill_on_cancel,
        )
        scheduler = process_scheduler(self._process_set)(
            count,
            queue_capacity,
            min_workers=min_workers,
            idle_timeout=idle_timeout,
            max_spare_workers=max_spare_workers,
            name=name,
        )
        ExecutorBase.__init__(self, scheduler)

    def _interrupt(self) -> None:
        self._process_set.kill_after(self._process_set.kill_grace)
        super()._interrupt()
