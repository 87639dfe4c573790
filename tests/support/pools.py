"""One way to drive every API and kind of worker, for behaviour that they all share."""

import functools
import multiprocessing

import fastexec
from fastexec import futures

THREAD_POOLS = ["native threads", "standard threads"]
PROCESS_POOLS = ["native processes", "standard fork", "standard spawn", "standard forkserver"]
ALL_POOLS = THREAD_POOLS + PROCESS_POOLS


def without_token(function, token, *args):
    return function(*args)


class Pool:
    def __init__(self, pool_kind, workers, *, max_tasks=None, **options):
        style, kind = pool_kind.split()
        self.is_native = style == "native"
        if kind == "threads":
            cls = fastexec.Executor if self.is_native else futures.ThreadPoolExecutor
        elif self.is_native:
            cls = functools.partial(fastexec.ProcessExecutor, max_tasks_per_worker=max_tasks)
        else:
            cls = functools.partial(
                futures.ProcessPoolExecutor,
                mp_context=multiprocessing.get_context(kind),
                max_tasks_per_child=max_tasks,
            )
        self.executor = cls(workers, **options)

    def submit(self, function, *args):
        if self.is_native:
            return self.executor.submit(functools.partial(without_token, function), args=args)
        return self.executor.submit(function, *args)

    def try_submit(self, function, *args):
        try:
            return self.submit(function, *args)
        except RuntimeError:
            return None

    def shutdown(self, *, cancel=False, wait=True):
        keyword = "cancel_pending" if self.is_native else "cancel_futures"
        self.executor.shutdown(wait=wait, **{keyword: cancel})
