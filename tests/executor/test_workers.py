"""Threads: starting, retiring, resizing, and covering for those that wait."""

import contextvars
import gc
import os
import threading
import time
from pathlib import Path

import pytest

import fastexec
from fastexec._resources import usable_cpu_count, usable_memory
from support.bodies import echo, fail
from support.gates import PATIENCE, Gate, eventually

variable = contextvars.ContextVar("variable", default="unset")


def current_thread(token):
    return threading.current_thread()


def occupy(executor, count):
    """Have this many tasks run at once, and let them finish."""
    barrier = threading.Barrier(count, timeout=PATIENCE)
    for task in [executor.submit(lambda token: barrier.wait()) for _ in range(count)]:
        task.result()


def test_threads_start_on_demand_and_carry_the_name(threads):
    executor = threads(8, name="pages")
    assert executor.get_stats().thread_count == 0
    used = {executor.submit(current_thread).result() for _ in range(20)}
    assert [thread.name for thread in used] == ["pages_0"]


def test_quick_submits_that_wait_for_each_other_all_start(threads):
    executor = threads(4)
    for _ in range(200):
        occupy(executor, 4)
    assert executor.get_stats().thread_count == 4


def test_idle_threads_retire_down_to_the_minimum(threads):
    executor = threads(4, min_workers=1, idle_timeout=0.01)
    occupy(executor, 4)
    eventually(lambda: executor.get_stats().thread_count == 1)
    occupy(executor, 4)


def test_no_task_is_stranded_by_a_thread_that_is_retiring(threads):
    executor = threads(2, idle_timeout=0)
    assert [executor.submit(echo, args=(n,)).result(PATIENCE) for n in range(500)] == [*range(500)]


def test_idle_threads_do_not_wake(threads):
    status = Path(f"/proc/self/task/{threads(1).submit(current_thread).result().native_id}/status")

    def is_quiet():
        before = status.read_text()
        time.sleep(0.2)
        return status.read_text().split("voluntary")[1] == before.split("voluntary")[1]

    eventually(is_quiet)


def test_growing_starts_queued_tasks(busy, any_gate):
    executor = busy()
    queued = executor.submit(echo, args=(1,))
    executor.resize(2)
    assert queued.result(PATIENCE) == 1
    assert executor.get_stats().worker_count == 2


def test_shrinking_lets_running_tasks_finish_and_then_binds(threads, gate):
    executor = threads(3)
    running = [executor.submit(gate) for _ in range(3)]
    gate.await_arrival(3)
    executor.resize(1)
    second = Gate()
    executor.submit(second)
    queued = executor.submit(echo)
    gate.open()
    second.await_arrival()
    assert [task.result() for task in running] == [None] * 3
    eventually(lambda: executor.get_stats().thread_count == 1)
    assert not queued.done()
    second.open()


def test_the_initializer_runs_once_on_each_thread(threads):
    seen = []
    executor = threads(
        3, initializer=lambda *args: seen.append((threading.get_ident(), args)), initargs=(1, 2)
    )
    occupy(executor, 3)
    occupy(executor, 3)
    assert len(seen) == len(dict(seen)) == 3
    assert {args for _, args in seen} == {(1, 2)}


def test_if_no_thread_can_start_submit_raises_and_the_task_never_runs(threads, monkeypatch):
    executor = threads(2)
    monkeypatch.setattr(threading.Thread, "start", lambda _: fail(None, RuntimeError("new thread")))
    with pytest.raises(RuntimeError, match="new thread"):
        executor.submit(echo)
    stats = executor.get_stats()
    assert (stats.submitted_count, stats.rejected_count, stats.thread_count) == (0, 1, 0)


def test_a_dropped_executor_drains_and_its_threads_end(gate):
    executor = fastexec.Executor(1)
    executor.submit(gate)
    task = executor.submit(current_thread)
    del executor
    gc.collect()
    gate.open()
    task.result().join(PATIENCE)
    assert not task.result().is_alive()


def test_a_worker_draining_compiled_bodies_lets_other_threads_run(threads, gate):
    executor = threads(1)
    executor.submit(gate)
    tasks = [executor.submit(id) for _ in range(500_000)]
    gate.open()
    tasks[0].result()
    assert not tasks[-1].done()


def test_the_body_runs_in_a_copy_of_the_submitters_context(threads):
    executor = threads(1)

    def swap(token):
        seen = variable.get()
        variable.set("left behind")
        return seen

    def submit_twice(value):
        if value:
            variable.set(value)
        return [executor.submit(swap).result() for _ in range(2)], variable.get()

    assert contextvars.Context().run(submit_twice, "mine") == (["mine"] * 2, "mine")
    assert contextvars.Context().run(submit_twice, None) == (["unset"] * 2, "unset")


def test_the_default_executor_is_shared():
    replies = []
    executor = fastexec.default_executor()
    before = executor.get_stats().submitted_count
    first = fastexec.run(lambda token: 1, replies.append, fastexec.Dispatch.QUEUE)
    second = fastexec.run_ex(echo, priority=fastexec.Priority.HIGH, args=(2,), timeout=60)
    executor.wait_for_idle()
    assert (first.result(), second.result(), replies) == (1, 2, [first])
    assert second.snapshot().priority is fastexec.Priority.HIGH
    assert fastexec.default_executor().get_stats().submitted_count == before + 2


class TestWaitingInsideATask:
    def test_a_spare_covers_and_then_retires(self, threads, gate):
        executor = threads(1)
        outer = executor.submit(lambda token: executor.submit(gate).result())
        gate.await_arrival()
        stats = executor.get_stats()
        assert (stats.running_count, stats.blocked_count, stats.thread_count) == (1, 1, 2)
        gate.open()
        outer.result()
        eventually(lambda: executor.get_stats().thread_count == 1)

    @pytest.mark.parametrize("spares", [0, 3, 256])
    def test_more_may_wait_than_there_are_spares(self, threads, spares):
        executor = threads(2, max_spare_workers=spares)

        def outer(token, number):
            result = executor.submit(echo, args=(number,)).result()
            assert fastexec.current_token() is token
            return result

        tasks = [executor.submit(outer, args=(number,)) for number in range(1000)]
        assert [task.result(PATIENCE) for task in tasks] == [*range(1000)]

    def test_waiting_for_room_cannot_starve_the_pool(self, threads):
        executor = threads(1, 0)
        task = executor.submit(lambda token: executor.submit(echo, args=(1,), queue_timeout=None))
        assert task.result(PATIENCE).result(PATIENCE) == 1

    def test_waiting_for_itself_raises(self, threads, gate):
        task = threads(1).submit(lambda token: gate() or task.result())
        gate.open()
        assert "itself" in str(task.exception())


class TestUsableCpus:
    @pytest.fixture
    def count_with(self, tmp_path, monkeypatch):
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))

        def count(membership, files):
            for name, text in {"cgroup": membership, **files}.items():
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(text + "\n")
            return usable_cpu_count(str(tmp_path), str(tmp_path))

        return count

    @pytest.mark.parametrize(
        ("membership", "files", "expected"),
        [
            ("0::/", {"cpu.max": "200000 100000"}, 2),
            ("0::/", {"cpu.max": "max 100000"}, 64),
            ("0::/", {"cpu.max": "50000 100000"}, 1),
            ("0::/", {"cpu.max": "9900000 100000"}, 64),
            ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
            (
                "3:cpu,cpuacct:/docker/1",
                {"cpu,cpuacct/cpu.cfs_quota_us": "200", "cpu,cpuacct/cpu.cfs_period_us": "100"},
                2,
            ),
            (
                "3:cpuacct,cpu:/",
                {"cpu,cpuacct/cpu.cfs_quota_us": "300", "cpu,cpuacct/cpu.cfs_period_us": "100"},
                3,
            ),
            ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "4", "cpu/cpu.cfs_period_us": "1"}, 4),
            ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64),
        ],
    )
    def test_quota(self, count_with, membership, files, expected):
        assert count_with(membership, files) == expected

    def test_affinity_decides_the_default(self, executors, monkeypatch):
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0})
        assert executors().get_stats().worker_count == 1


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/a/b", {"a/memory.max": "5000", "a/b/memory.max": "max"}, 5000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "7000"}, 7000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": str(2**63 - 4096)}, None),
    ],
)
def test_usable_memory(tmp_path, membership, files, limit):
    for name, text in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    machines = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert usable_memory(str(tmp_path), str(tmp_path)) == (limit or machines)
