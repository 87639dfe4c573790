"""map() against the pools that chunk, and parallel_for() against OpenMP."""

import concurrent.futures
import ctypes
import multiprocessing.pool
import time

import pytest

import fastexec
import workloads
from support.kernels import compiled
from workloads import identity, native_identity

try:
    import mpire
except ImportError:
    mpire = None

KERNELS = """
#include <stddef.h>

int work(long *rounds, size_t start, size_t stop) {
    for (; start < stop; start++)
        for (long round = 0; round < *rounds; round++) __asm__ volatile("" ::: "memory");
    return 0;
}

void with_openmp(long *rounds, size_t count) {
    #pragma omp parallel for schedule(dynamic) num_threads(2)
    for (size_t index = 0; index < count; index++) work(rounds, index, index + 1);
}
"""


def test_map_on_processes(race):
    items = range(200_000)
    with (
        multiprocessing.Pool(2) as pool,
        (mpire.WorkerPool if mpire else multiprocessing.Pool)(2) as other,
        fastexec.ProcessExecutor(2) as ours,
    ):
        if mpire:
            other.set_keep_alive()
        peers = {
            "multiprocessing.Pool": (lambda: pool.map(identity, items), 1),
            "mpire": (mpire and (lambda: other.map(identity, items, n_splits=8)), None),
        }
        work = "ProcessExecutor.map of 200,000"
        race(
            work, lambda: list(ours.map(native_identity, items)), peers, count=len(items), rounds=15
        )


def test_map_on_threads(race):
    items = range(50_000)
    with (
        concurrent.futures.ThreadPoolExecutor(2) as standard,
        multiprocessing.pool.ThreadPool(2) as chunking,
        fastexec.Executor(2) as ours,
    ):
        peers = {
            "standard library": (lambda: list(standard.map(identity, items)), 100),
            "multiprocessing ThreadPool": (lambda: chunking.map(identity, items), None),
        }
        work = "Executor.map of 50,000"
        race(
            work, lambda: list(ours.map(native_identity, items)), peers, count=len(items), rounds=15
        )


def test_a_lambda_with_a_large_global(race):
    items = range(200_000)
    reader = eval("lambda token, key: TABLE[key % 100_000]", {"TABLE": workloads.TABLE})
    with fastexec.ProcessExecutor(2) as ours:
        peers = {"a named function": (lambda: list(ours.map(workloads.look_up, items)), 0.5)}
        work = "ProcessExecutor.map of a lambda with a large global"
        race(work, lambda: list(ours.map(reader, items)), peers, count=len(items), rounds=15)


@pytest.mark.parametrize("count", [1000, 100_000])
def test_parallel_for(race, count):
    library, rounds = compiled(KERNELS, ctypes.CDLL, "-fopenmp"), ctypes.c_long(10**7)
    began = time.perf_counter()
    library.work(ctypes.byref(rounds), ctypes.c_size_t(0), ctypes.c_size_t(10))
    rounds.value = round(100 / (time.perf_counter() - began))  # for a microsecond
    repeats = range(200_000 // count)

    def openmp():
        for _ in repeats:
            library.with_openmp(ctypes.byref(rounds), ctypes.c_size_t(count))

    def ours():
        for _ in repeats:
            executor.parallel_for(library.work, count, data=rounds, grain=1).result()

    with fastexec.Executor(2) as executor:
        peers = {"OpenMP, dynamic": (openmp, 0.8)}
        work, pause = f"parallel_for, {count:,} chunks of 1 µs", lambda: time.sleep(0.1)
        race(work, ours, peers, count=len(repeats), before_each=pause)  # until neither side spins
