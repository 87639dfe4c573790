"""Known ways in which process pools break, ruled out on both APIs and every start method."""

import os
import pickle
import signal
from concurrent.futures.process import BrokenProcessPool

import pytest

from fastexec import OperationCancelled, WorkerCrashed
from support import saboteurs
from support.gates import PATIENCE, eventually, in_thread
from support.pools import PROCESS_POOLS
from support.processes import is_alive, started_script
from support.saboteurs import IN_CHILD, IN_PARENT, STAGES

pytestmark = pytest.mark.parametrize("pool_kind", PROCESS_POOLS)


class TestStageByKind:
    """What runs in the parent can only be survived if it raises or comes back."""

    @pytest.mark.parametrize(
        ("kind", "error"), [("exception", LookupError), ("sys.exit", SystemExit)]
    )
    def test_an_exception_fails_its_task_and_keeps_the_worker(self, make_pool, kind, error):
        pool = make_pool(1)
        worker = pool.submit(os.getpid).result()
        for stage, sabotage in STAGES.items():
            # Off the main thread, where SystemExit in a submit may be a signal handler's.
            raised = in_thread(pool.submit, *sabotage(kind, None))().exception(PATIENCE)
            assert (type(raised), raised.args) == (error, ("sabotage",)), stage
            assert stage in IN_PARENT or "in go_wrong" in str(raised.__cause__)
            assert pool.submit(os.getpid).result() == worker

    @pytest.mark.parametrize(("kind", "exitcode"), [("os._exit", 9), ("segfault", -signal.SIGSEGV)])
    def test_a_death_fails_its_task_alone(self, make_pool, process_gate, kind, exitcode):
        pool = make_pool(2)
        bystander = pool.submit(process_gate)
        process_gate.await_arrival()
        for stage in IN_CHILD:
            worker = pool.submit(os.getpid).result()
            crash = pool.submit(*STAGES[stage](kind, None)).exception(PATIENCE)
            assert (type(crash), crash.pid, crash.exitcode) == (WorkerCrashed, worker, exitcode)
        process_gate.open()
        assert (bystander.result(), pool.submit(abs, -1).result()) == (None, 1)

    def test_a_hang_in_the_child_can_be_killed(self, make_pool, process_gate):
        pool = make_pool(1)
        for stage in IN_CHILD:
            task = pool.submit(*STAGES[stage]("hang", process_gate))
            worker = process_gate.await_arrival()
            task.kill()
            with pytest.raises(OperationCancelled, match="killed"):
                task.result(PATIENCE)
            assert not is_alive(worker)
        assert pool.submit(abs, -1).result() == 1

    @pytest.mark.parametrize("stage", IN_PARENT)
    def test_a_hang_in_the_parent_holds_one_thread(self, make_pool, process_gate, stage):
        pool = make_pool(2)
        submitted = in_thread(pool.submit, *STAGES[stage]("stall", process_gate))
        assert process_gate.await_arrival() == os.getpid()
        assert pool.submit(abs, -1).result(PATIENCE) == 1
        process_gate.open()
        assert isinstance(submitted().exception(), LookupError)


@pytest.mark.parametrize(
    ("raised", "error"),
    [
        ((saboteurs.WillNotPickle, "lost here"), pickle.PicklingError),
        ((saboteurs.WillNotUnpickle, "lost here"), pickle.UnpicklingError),
    ],
)
def test_an_exception_that_cannot_cross_keeps_its_name_message_and_traceback(
    make_pool, raised, error
):
    arrived = make_pool(1).submit(saboteurs.raise_new, *raised).exception()
    assert type(arrived) is error
    assert f"{raised[0].__name__}: lost here" in str(arrived)
    assert "in raise_new" in str(arrived.__cause__)


def test_a_large_message_that_fails_to_unpickle_leaves_the_worker_in_step(make_pool):
    pool = make_pool(1)
    message = lambda: [saboteurs.AtUnpickling("exception", None), bytes(3_000_000)]  # noqa: E731
    worker = pool.submit(os.getpid).result()
    assert isinstance(pool.submit(len, message()).exception(), LookupError)
    assert isinstance(pool.submit(message).exception(), LookupError)
    assert pool.submit(os.getpid).result() == worker


def test_workers_that_die_at_start_are_not_respawned_for_ever(make_pool, tmp_path):
    def die():
        (tmp_path / str(os.getpid())).touch()
        os._exit(7)

    pool = make_pool(1, initializer=die)
    for task in filter(None, [pool.try_submit(int) for _ in range(20)]):
        with pytest.raises(BrokenProcessPool, match="exited with code 7"):
            task.result()
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("shut_down", [False, True])
def test_a_worker_that_is_recycled_runs_every_task(make_pool, pool_kind, shut_down):
    if pool_kind == "standard fork":
        with pytest.raises(ValueError, match="fork"):
            make_pool(1, max_tasks=2)
        return
    pool = make_pool(1, max_tasks=2)
    tasks = [pool.submit(os.getpid) for _ in range(10)]
    if shut_down:
        pool.shutdown(wait=False)
    workers = [task.result(PATIENCE) for task in tasks]
    assert workers[::2] == workers[1::2]
    assert len(set(workers)) == 5


def test_large_results_do_not_stall_cancel_and_shutdown(make_pool):
    pool = make_pool(2)
    tasks = [pool.submit(bytes, 20_000_000) for _ in range(30)]
    tasks[0].result()
    for task in tasks[:5]:
        task.cancel()
    pool.shutdown(cancel=True)
    assert all(task.cancelled() or len(task.result(0)) == 20_000_000 for task in tasks)


def test_nothing_outlives_a_killed_parent(pool_kind):
    script = f"""
        import os, re, subprocess, threading, time, warnings
        from support.pools import Pool
        warnings.simplefilter("ignore", DeprecationWarning)

        def body():
            print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, flush=True)
            re.match("(a+)+$", "a" * 99 + "b")  # never lets go of the GIL

        pool = Pool({pool_kind!r}, 1)
        starter = threading.Thread(target=lambda: pool.submit(int).result())
        starter.start()
        starter.join()
        if (bystander := os.fork()) == 0:
            time.sleep(60)
            os._exit(0)
        print(bystander, flush=True)
        pool.submit(body).result()
    """
    shared_before = set(os.listdir("/dev/shm"))
    with started_script(script) as parent:
        bystander = int(parent.stdout.readline())
        descendants = [int(word) for word in parent.stdout.readline().split()]
    try:
        assert len(descendants) == 2
        eventually(lambda: not any(map(is_alive, descendants)))
    finally:
        os.kill(bystander, signal.SIGKILL)
    assert set(os.listdir("/dev/shm")) <= shared_before


@pytest.mark.parametrize("wait", ["tasks[0].result()", "pass"])
def test_one_ctrl_c_ends_a_with_block_quietly(pool_kind, wait):
    script = f"""
        import os, time
        from support.pools import Pool
        def body():
            os.write(1, b"started\\n")
            time.sleep(600)
        pool = Pool({pool_kind!r}, 3)
        try:
            with pool.executor:
                tasks = [pool.submit(body) for _ in range(30)]
                {wait}
        except KeyboardInterrupt:
            print(sum(
                task.cancelled() or type(task.exception(0)) is KeyboardInterrupt for task in tasks
            ))
    """
    with started_script(script) as parent:
        assert [parent.stdout.readline() for _ in range(3)] == ["started\n"] * 3
        os.killpg(parent.pid, signal.SIGINT)
        output, errors = parent.communicate(timeout=PATIENCE)
    # An interrupted worker may get its next call before the parent has had its own signal.
    assert (output.replace("started\n", ""), errors) == ("30\n", "")
