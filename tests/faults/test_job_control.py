"""A process pool's workers belong to the program's job: its terminal, signals and children."""

import os
import pty
import select
import signal

import pytest

from support.gates import PATIENCE, eventually
from support.pools import PROCESS_POOLS
from support.processes import is_alive, process_state, started_script

pytestmark = pytest.mark.parametrize(
    "pool_kind", [pool_kind for pool_kind in PROCESS_POOLS if "standard" in pool_kind]
)


def with_pool(pool_kind, script):
    return f"""
        import os, signal, sys, time, warnings
        from support.pools import Pool
        warnings.simplefilter("ignore", DeprecationWarning)
        say = lambda *words: print(*words, flush=True)
        def body(cleanup=lambda: None):
            try:
                say(os.getpid())
                time.sleep(600)
            finally:
                cleanup()
                say("cleaned up")
        make_pool = lambda **options: Pool({pool_kind!r}, 1, **options).executor
        {script.lstrip()}"""


def await_sleeping_worker(parent):
    worker = int(parent.stdout.readline())
    eventually(lambda: process_state(worker) == "S")
    return worker


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["to the job", "to the parent"])
def test_ctrl_c_in_a_with_block_raises_once_in_the_running_call(pool_kind, send):
    script = """
        try:
            with make_pool() as pool:
                running = pool.submit(body, lambda: time.sleep(0.2))
                running.result()
        except KeyboardInterrupt:
            say(type(running.exception(0)).__name__)
    """
    with started_script(with_pool(pool_kind, script)) as parent:
        await_sleeping_worker(parent)
        send(parent.pid, signal.SIGINT)
        assert parent.communicate(timeout=PATIENCE) == ("cleaned up\nKeyboardInterrupt\n", "")


def test_ctrl_c_raises_in_a_call_without_a_with_block_and_spares_the_pool(pool_kind):
    script = """
        pool = make_pool()
        for task in (pool.submit(body), None):  # once for a busy worker, and once for an idle one
            try:
                task or say(pool.submit(os.getpid).result())
                time.sleep(600)
            except KeyboardInterrupt:
                pass
        say(pool.submit(os.getpid).result())
    """
    with started_script(with_pool(pool_kind, script)) as parent:
        worker = await_sleeping_worker(parent)
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.readline() == "cleaned up\n"
        assert await_sleeping_worker(parent) == worker
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.communicate(timeout=PATIENCE) == (f"{worker}\n", "")


def test_a_worker_that_ignores_ctrl_c_is_killed_by_the_second(pool_kind):
    script = """
        pool = make_pool(initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
        try:
            with pool:
                pool.submit(body)
                pool.submit(int).add_done_callback(lambda task: say("queue cancelled"))
        except KeyboardInterrupt:
            say("interrupted")
    """
    with started_script(with_pool(pool_kind, script)) as parent:
        worker = await_sleeping_worker(parent)
        eventually(lambda: process_state(parent.pid) == "S")
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.readline() == "queue cancelled\n"
        eventually(lambda: process_state(parent.pid) == "S")
        assert is_alive(worker)
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.communicate(timeout=PATIENCE) == ("interrupted\n", "")


def test_an_idle_worker_runs_its_signal_handlers(pool_kind):
    script = """
        def handle_sigterm():
            signal.signal(signal.SIGTERM, lambda *_: say("handled"))
        pool = make_pool(initializer=handle_sigterm)
        say(pool.submit(os.getpid).result())
        time.sleep(600)
    """
    with started_script(with_pool(pool_kind, script)) as parent:
        os.kill(await_sleeping_worker(parent), signal.SIGTERM)
        assert parent.stdout.readline() == "handled\n"


def test_ctrl_z_stops_the_workers(pool_kind):
    script = with_pool(pool_kind, "make_pool().submit(body).result()")
    # The kernel stops only a job that has a parent in its session, as a shell's has.
    with started_script(script, start_new_session=False, process_group=0) as parent:
        worker = await_sleeping_worker(parent)
        os.killpg(parent.pid, signal.SIGTSTP)
        eventually(lambda: process_state(worker) == "T")
        os.killpg(parent.pid, signal.SIGCONT)
        eventually(lambda: process_state(worker) == "S")


def test_a_call_can_prompt_on_the_terminal(pool_kind):
    terminal, attached = pty.openpty()
    script = f"""
        import getpass
        os.close(os.open({os.ttyname(attached)!r}, os.O_RDWR))  # which makes it this session's
        say(make_pool().submit(getpass.getpass).result())
    """
    try:
        with started_script(with_pool(pool_kind, script)) as parent:
            assert select.select([terminal], [], [], PATIENCE)[0]
            os.write(terminal, b"secret\n")
            assert parent.communicate(timeout=PATIENCE) == ("secret\n", "")
    finally:
        os.close(terminal)
        os.close(attached)


def start_a_program():
    return os.posix_spawnp("sleep", ["sleep", "600"], os.environ)


def test_what_a_call_starts_outlives_a_shutdown(pool_kind, make_pool):
    pool = make_pool(1)
    program = pool.submit(start_a_program).result()
    pool.shutdown()
    assert is_alive(program)
    os.kill(program, signal.SIGKILL)


def test_what_a_call_starts_dies_when_the_call_is_killed(pool_kind, make_pool, process_gate):
    task = make_pool(1).submit(lambda: (process_gate.arrive(start_a_program()), process_gate()))
    program = process_gate.await_arrival()
    task.kill()
    eventually(lambda: not is_alive(program))
