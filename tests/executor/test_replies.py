"""Replies, the difference between done and idle, and waits that pump."""

import select
import signal
import threading
import time

import pytest

import fastexec
from fastexec import CancellationTokenSourceEx, Dispatch, OperationCancelled, TaskState
from support.bodies import echo, fail
from support.gates import PATIENCE, eventually, in_thread
from support.processes import run_script, started_script

ON_MAIN = [Dispatch.QUEUE, Dispatch.SYNCHRONIZE]


def replies_pending(timeout=0):
    return bool(select.select([fastexec.synchronize_fileno()], [], [], timeout)[0])


@pytest.mark.parametrize("ending", ["drain", "cancel_pending"])
@pytest.mark.parametrize("cancel", ["never", "queued", "running"])
@pytest.mark.parametrize("error", [None, ValueError(), OperationCancelled()])
@pytest.mark.parametrize("dispatch", Dispatch)
def test_every_accepted_task_replies_exactly_once(threads, gate, dispatch, error, cancel, ending):
    executor = threads(1)
    replies = []

    def body(token):
        gate()
        return error and fail(token, error)

    def reply(task):
        replies.append((task, task.state, threading.current_thread() is threading.main_thread()))

    running, queued = (executor.submit(body, reply, dispatch=dispatch) for _ in range(2))
    gate.await_arrival()
    if cancel != "never":
        assert {"queued": queued, "running": running}[cancel].cancel() == (cancel == "queued")
    executor.shutdown(ending == "cancel_pending", wait=False)
    gate.open()
    executor.shutdown()

    outcome = {
        type(None): TaskState.SUCCEEDED,
        ValueError: TaskState.FAILED,
        OperationCancelled: TaskState.CANCELLED,
    }[type(error)]
    withdrawn = cancel == "queued" or ending == "cancel_pending"
    assert sorted(replies, key=lambda entry: entry[0] is queued) == [
        (running, outcome, dispatch in ON_MAIN),
        (queued, TaskState.CANCELLED if withdrawn else outcome, dispatch in ON_MAIN or withdrawn),
    ]


def test_a_queued_reply_frees_the_worker_but_the_executor_is_not_idle(executors):
    executor = executors(1)
    replies = []
    task = executor.submit(echo, replies.append, dispatch=Dispatch.QUEUE)
    assert in_thread(lambda: executor.submit(echo, args=(2,)).result())() == 2
    assert task.done()
    assert executor.get_stats().succeeded_count == 2
    assert not in_thread(executor.wait_for_idle, 0.01)()
    assert replies_pending()
    assert (fastexec.check_synchronize(), replies) == (1, [task])
    assert not replies_pending()
    assert executor.wait_for_idle(0)


def test_a_synchronized_reply_holds_its_worker(executors):
    executor = executors(1)
    task = executor.submit(echo, lambda task: None, dispatch=Dispatch.SYNCHRONIZE)
    following = executor.submit(echo)
    assert replies_pending(PATIENCE)
    assert task.done()
    assert not in_thread(following.wait_for, 0.05)()
    stats = executor.get_stats()
    assert (stats.running_count, stats.queued_count, stats.succeeded_count) == (1, 1, 0)
    assert fastexec.check_synchronize() == 1
    assert in_thread(following.wait_for, PATIENCE)()


def wait_for_a_token(executor, task):
    source = CancellationTokenSourceEx()
    task.add_done_callback(lambda task: source.cancel())
    source.token.wait_for_cancellation()


BLOCKING_CALLS = {
    "result": lambda executor, task: task.result(),
    "exception": lambda executor, task: task.exception(),
    "wait_for": lambda executor, task: task.wait_for(),
    "wait": lambda executor, task: fastexec.wait([task]),
    "as_completed": lambda executor, task: list(fastexec.as_completed([task])),
    "wait_for_idle": lambda executor, task: executor.wait_for_idle(),
    "shutdown": lambda executor, task: executor.shutdown(),
    "submit": lambda executor, task: executor.submit(echo, queue_timeout=None),
    "token": wait_for_a_token,
    "check_synchronize": lambda executor, task: fastexec.check_synchronize(None),
}


@pytest.mark.parametrize("call", BLOCKING_CALLS)
def test_the_main_thread_pumps_while_its_worker_waits_to_hand_it_a_reply(executors, call):
    executor = executors(1, 1)
    replies = []
    first = executor.submit(echo, replies.append, dispatch=Dispatch.SYNCHRONIZE)
    BLOCKING_CALLS[call](executor, executor.submit(echo))
    assert replies == [first]


def test_pumping_is_woken_by_the_reply_and_not_by_polling(threads):
    executor = threads(1)
    for _ in range(2000):  # at the 50 ms of the check for signals, this would be 100 s
        executor.submit(lambda token: time.sleep(0), lambda task: None, 1, Dispatch.SYNCHRONIZE)
    assert executor.wait_for_idle(PATIENCE)


def test_check_synchronize_is_for_the_main_thread():
    assert fastexec.check_synchronize(0.01) == 0
    with pytest.raises(RuntimeError, match="main thread"):
        in_thread(fastexec.check_synchronize)()


def test_check_synchronize_returns_while_replies_keep_coming(busy):
    executor = busy()
    remaining = [5]

    def post(task=None):
        remaining[0] -= 1
        if remaining[0]:
            executor.submit(echo, post, dispatch=Dispatch.QUEUE).cancel()

    post()
    assert [fastexec.check_synchronize() for _ in range(5)] == [1, 1, 1, 1, 0]


def test_replies_that_wait_do_not_pile_up_on_the_stack(threads):
    executor, other = threads(1), threads(1)
    results = []

    def reply(task):
        results.append(other.submit(lambda token: time.sleep(0)).result())

    tasks = [executor.submit(echo, reply, dispatch=Dispatch.QUEUE) for _ in range(3000)]
    eventually(tasks[-1].done)
    executor.wait_for_idle()
    assert len(results) == 3000


@pytest.mark.parametrize("dispatch", Dispatch)
def test_a_reply_that_raises_is_logged_and_leaves_the_outcome(threads, dispatch, caplog):
    executor = threads(1)
    task = executor.submit(echo, lambda task: {}["key"], dispatch=dispatch, args=(1,))
    executor.wait_for_idle()
    assert task.result() == 1
    assert task.snapshot().reply_error_message == "KeyError: 'key'"
    assert [(record.name, record.exc_info[0]) for record in caplog.records] == [
        ("fastexec", KeyError)
    ]


def test_an_interrupt_in_a_reply_reaches_the_main_thread_and_frees_the_worker(threads):
    executor = threads(1)
    executor.submit(echo, lambda task: fail(None, KeyboardInterrupt()), 1, Dispatch.SYNCHRONIZE)
    with pytest.raises(KeyboardInterrupt):
        executor.wait_for_idle()
    assert executor.wait_for_idle(PATIENCE)


def test_waiting_for_idle_from_its_own_task_raises(threads):
    executor = threads(2)
    assert isinstance(executor.submit(lambda _: executor.wait_for_idle()).exception(), RuntimeError)
    assert executor.submit(lambda token: threads(1).wait_for_idle()).result()


@pytest.mark.parametrize("dispatch", Dispatch)
def test_waiting_for_idle_from_its_own_reply_raises(threads, dispatch):
    executor = threads(2)
    task = executor.submit(echo, lambda task: executor.wait_for_idle(), dispatch=dispatch)
    executor.wait_for_idle()
    assert task.snapshot().reply_error_message.startswith("RuntimeError")


def test_replies_left_unpumped_log_one_warning():
    output = run_script("""
        import logging, queue, time
        from logging.handlers import QueueHandler
        import fastexec
        records = queue.Queue()
        logging.getLogger("fastexec").addHandler(QueueHandler(records))
        began = time.monotonic()
        for _ in range(3):
            fastexec.run(lambda token: None, lambda task: None, fastexec.Dispatch.QUEUE)
        record = records.get(timeout=30)
        assert time.monotonic() - began >= 5
        fastexec.default_executor().wait_for_idle()
        assert records.empty()
        print(record.levelname, record.message)
    """)
    assert output.startswith("WARNING 3 reply(s)")
    assert "check_synchronize" in output


@pytest.mark.parametrize("to_worker", [False, True])
@pytest.mark.parametrize(
    "wait",
    [
        "task.result()",
        "fastexec.wait([task])",
        "executor.wait_for_idle()",
        "executor.shutdown()",
        "executor.submit(print, queue_timeout=None)",
        "task.token.wait_for_cancellation()",
        "fastexec.check_synchronize(None)",
    ],
)
def test_ctrl_c_interrupts_every_wait(wait, to_worker):
    script = f"""
        import signal, fastexec
        executor = fastexec.Executor(1, 0)
        task = executor.submit(lambda token: token.wait_for_cancellation())
        if {to_worker}:
            signal.pthread_sigmask(signal.SIG_BLOCK, {{signal.SIGINT}})
        try:
            print("waiting", flush=True)
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
            task.cancel()
    """
    with started_script(script) as process:
        assert process.stdout.readline() == "waiting\n"
        with open(f"/proc/{process.pid}/stat") as status:
            eventually(lambda: status.seek(0) or status.read().split()[2] == "S")
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE) == ("interrupted\n", "")
