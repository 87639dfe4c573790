"""gevent and eventlet, whose monkey patches turn threads into greenlets."""

import os
import signal
import textwrap

import pytest

from support.gates import PATIENCE, eventually
from support.pools import ALL_POOLS, PROCESS_POOLS
from support.processes import process_state, run_script, started_script

PATCHES = {
    # It warns on free-threaded Python that it needs the GIL.
    "gevent": "import warnings; warnings.simplefilter('ignore');"
    "import gevent.monkey; gevent.monkey.patch_all()",
    # It logs that it has missed one of the standard library's locks.
    "eventlet": "import eventlet, logging; logging.disable(); eventlet.monkey_patch()",
}


def skip_if_unsupported(library, pool_kind):
    if pool_kind == "standard forkserver":
        pytest.skip(f"multiprocessing cannot reach its fork server through {library}'s sockets")


@pytest.fixture(params=["gevent", "eventlet", "gevent, after our import"])
def patched(request):
    """Puts the patch, and the usual imports, before a script."""
    library, _, is_late = request.param.partition(",")
    skip_if_unsupported(library, request.node.callspec.params.get("pool_kind"))
    return lambda script: "\n".join(
        [
            "import os, warnings; warnings.simplefilter('ignore')",
            "os.environ['PYTHONWARNINGS'] = 'ignore'",  # eventlet warns at each import
            "import fastexec.futures" if is_late else "",
            PATCHES[library],
            "import queue, socket, sys, threading, time, fastexec",
            "from support.pools import Pool",
            textwrap.dedent(script),
        ]
    )


@pytest.mark.parametrize("pool_kind", ALL_POOLS)
def test_other_greenlets_run_during_a_wait(patched, pool_kind, tmp_path):
    script = f"""
        def wait_for(path):
            while not os.path.exists(path):
                time.sleep(0.005)
            return "seen"
        def make(path):
            may_make.wait()
            open(path, "w").close()

        path, may_make = {str(tmp_path / "made")!r}, threading.Event()
        threading.Thread(target=make, args=[path]).start()
        pool = Pool({pool_kind!r}, 2)
        task = pool.submit(wait_for, path)
        try:
            task.result(0.05)
        except TimeoutError:
            may_make.set()
            print(task.result(20), pool.submit(len, bytes(3_000_000)).result(20))
        pool.submit(print, "drained at exit")
    """
    assert run_script(patched(script)).splitlines() == ["seen 3000000", "drained at exit"]


@pytest.mark.parametrize("pool_kind", ["native threads", "standard threads"])
def test_a_task_shares_the_programs_sockets_and_queues(patched, pool_kind):
    script = f"""
        ours, theirs = socket.socketpair()
        inbox, pool = queue.Queue(), Pool({pool_kind!r}, 2)
        tasks = [pool.submit(theirs.recv, 5), pool.submit(inbox.get)]
        time.sleep(0.01)
        ours.send(b"hello")
        inbox.put("there")
        print(*[task.result(20) for task in tasks])
    """
    assert run_script(patched(script)) == "b'hello' there"


def test_thousands_of_greenlets_wait_at_once_on_a_few_descriptors(patched):
    script = """
        from support.processes import open_descriptors
        gate, results = threading.Event(), []
        task = fastexec.run(lambda token: gate.wait())
        wait = lambda: results.append(task.result())
        waiters = [threading.Thread(target=wait) for _ in range(9000)]  # more than fill the pipe
        for waiter in waiters:
            waiter.start()
        print(open_descriptors() < 30)
        gate.set()
        for waiter in waiters:
            waiter.join()
        print(sum(results))
    """
    assert run_script(patched(script)).split() == ["True", "9000"]


def test_timeouts_reach_a_task_that_never_yields_and_a_stuck_process(patched):
    script = """
        def spin(token):
            while True:
                token.throw_if_cancelled()
        with fastexec.Executor(1) as threads, fastexec.ProcessExecutor(1, kill_grace=0) as children:
            deadline, called = fastexec.CancellationTokenSourceEx(timeout=0.05), threading.Event()
            deadline.token.register(lambda token: called.set())
            tasks = [threads.submit(spin, token=deadline.token) for _ in range(2)]
            tasks.append(threads.submit(spin, timeout=0.05))
            tasks.append(children.submit(lambda token: time.sleep(600), timeout=0.05))
            fastexec.wait(tasks)
        print(*{task.token.reason.name for task in tasks if task.cancelled()}, called.wait(20))
    """
    assert run_script(patched(script)) == "TIMEOUT True"


def test_triggers_replies_and_forks(patched):
    script = """
        heard = queue.Queue()
        reader, writer = os.pipe()
        def halves(token):
            own = fastexec.current_token()
            forks = [fastexec.fork(lambda token: time.sleep(0.01) or 1) for _ in range(2)]
            return sum(fork.join() for fork in forks), fastexec.current_token() is own
        with fastexec.Executor(2) as executor, executor.io(reader) as stream:
            executor.timer(lambda token: heard.put("timer"), 0.01)
            print(heard.get(timeout=20))
            reading = stream.read(1)
            executor.watch(reading, lambda token, signalled: heard.put("watch"))
            os.write(writer, b"!")
            print(heard.get(timeout=20), reading.result())
            main = threading.get_ident()
            is_main = lambda task: print(threading.get_ident() == main)
            task = executor.submit(halves, is_main, dispatch=fastexec.Dispatch.QUEUE)
        print(*task.result())
    """
    assert run_script(patched(script)).split() == ["timer", "watch", "b'!'", "True", "2", "True"]


@pytest.mark.parametrize("pool_kind", PROCESS_POOLS)
def test_a_crash_is_reported_and_the_programs_greenlets_stay_in_the_parent(patched, pool_kind):
    script = f"""
        parent = os.getpid()
        def watch():
            while os.getpid() == parent:
                time.sleep(0.001)
            os._exit(99)
        threading.Thread(target=watch, daemon=True).start()
        pool = Pool({pool_kind!r}, 1)
        print(pool.submit(time.sleep, 0.02).result(20))
        print(pool.submit(os._exit, 7).exception(20).exitcode)
        print(pool.submit(time.sleep, 0.02).result(20))
    """
    assert run_script(patched(script)).split() == ["None", "7", "None"]


def test_an_executor_works_afresh_in_a_forked_child(patched):
    script = """
        executor = fastexec.Executor(1, idle_timeout=0.02)
        executor.submit(lambda token: 1, timeout=20).result()
        if os.fork() == 0:
            time.sleep(0.1)  # the parent's idle worker would wake now
            task = executor.submit(lambda token: token.wait_for_cancellation(20), timeout=0.01)
            print(task.result(), executor.get_stats().thread_count, flush=True)
            os._exit(0)
        os.waitpid(-1, 0)
        print(executor.submit(lambda token: 2).result())
    """
    assert run_script(patched(script)).split() == ["True", "1", "2"]


@pytest.mark.parametrize("pool_kind", ["standard threads", "native processes"])
def test_ctrl_c_interrupts_a_wait(patched, pool_kind):
    script = f"""
        task = Pool({pool_kind!r}, 1).submit(time.sleep, 600)
        try:
            print("waiting", flush=True)
            task.result()
        except KeyboardInterrupt:
            os._exit(42)
    """
    with started_script(patched(script)) as process:
        assert process.stdout.readline() == "waiting\n"
        eventually(lambda: process_state(process.pid) == "S")
        os.kill(process.pid, signal.SIGINT)
        assert process.wait(PATIENCE) == 42


def test_the_renderer(patched, tmp_path):
    script = f"""
        from fastexec import pdf
        from support.pdfs import make_pdf, numbered_pages, slow_page
        with open({str(tmp_path / "a.pdf")!r}, "wb") as file:
            file.write(make_pdf(*numbered_pages(3)))
        print([page.number for page in pdf.render_pages(file.name)])
        print(pdf.render_files(file.name, {str(tmp_path / "out")!r}, workers=2).failures)
        try:
            list(pdf.render_pages(make_pdf(slow_page(in_form=True)), timeout=0.3))
        except pdf.PageTimeout:
            print("timed out")
    """
    assert run_script(patched(script)).splitlines() == ["[1, 2, 3]", "[]", "timed out"]
    assert len(list(tmp_path.glob("out/a/*.png"))) == 3


def test_a_gevent_timeout_ends_a_wait_and_leaves_the_task_whole():
    output = run_script(f"""
        {PATCHES["gevent"]}
        import gevent, threading, time, fastexec
        gate = threading.Event()
        task = fastexec.run(lambda token: gate.wait())
        with gevent.Timeout(0.01, False):
            task.result()
        waiter = gevent.spawn(task.result)
        gevent.sleep(0.01)
        waiter.kill()
        gate.set()
        task.wait_for()
        def add_callback():
            with gevent.Timeout(0.01, False):
                task.add_done_callback(lambda task: time.sleep(20))
                print("the timeout was swallowed")
        gevent.spawn(add_callback).join()
        print(task.result())
    """)
    assert output == "True"


def test_a_deadline_set_on_one_of_gevents_system_threads_harms_nothing():
    output = run_script(f"""
        {PATCHES["gevent"]}
        import gevent, threading, fastexec
        set_deadline = fastexec.CancellationTokenSource.new_timeout
        source, fired = gevent.get_hub().threadpool.apply(set_deadline, [60]), threading.Event()
        timer = fastexec.default_executor().timer(lambda token: fired.set(), 0.01)
        print(fired.wait(20))
    """)
    assert output == "True"


def test_the_greenlet_that_forks_is_the_childs_main_thread(patched):
    script = """
        def fork():
            if os.fork() == 0:
                with fastexec.Executor(1) as executor:
                    reply = lambda task: print("replied")
                    executor.submit(id, reply, dispatch=fastexec.Dispatch.QUEUE)
                sys.stdout.flush()
                os._exit(0)
            os.waitpid(-1, 0)
        (forker := threading.Thread(target=fork)).start()
        forker.join()
    """
    assert run_script(patched(script)) == "replied"


@pytest.mark.parametrize("pool_kind", ALL_POOLS)
def test_gevent_may_leave_threads_alone(pool_kind):
    skip_if_unsupported("gevent", pool_kind)
    output = run_script(f"""
        import warnings; warnings.simplefilter("ignore")
        from gevent import monkey; monkey.patch_all(thread=False)
        from support.pools import Pool
        print(Pool({pool_kind!r}, 1).submit(abs, -1).result(20))
    """)
    assert output == "1"
