import gc
import logging
import tempfile
import time
from pathlib import Path

import pytest

import fastexec
from fastexec import _default, futures
from fastexec._core.engine import live_objects, log_unread_failures
from support.gates import PATIENCE, Gate, ProcessGate

CORPUS = Path(__file__).parents[2] / "shared" / "corpus"


@pytest.fixture(autouse=True)
def nothing_is_leaked(request):
    """On a debug build, the core's objects must not outlive the test that made them."""
    if live_objects() is None:
        yield
        return
    caplog = request.getfixturevalue("caplog")
    # The timer thread stays for good, so it is started before the count.
    fastexec.CancellationTokenSource.new_timeout(1e-6).token.wait_for_cancellation()
    before = live_objects()
    yield
    while _default._shared:
        _default._shared.popitem()[1].shutdown()
    # What pytest itself keeps: arguments, the frames of any that were raised, and log records.
    while request.node.funcargs:
        if isinstance(argument := request.node.funcargs.popitem()[1], BaseException):
            argument.__traceback__ = None
    argument = None
    for record in caplog.get_records("call"):
        record.args = record.exc_info = None

    def leaked():
        return {name: n - before[name] for name, n in live_objects().items() if n > before[name]}

    give_up = time.monotonic() + PATIENCE
    while leaked() and time.monotonic() < give_up:  # helper threads take a moment to retire
        gc.collect()
        time.sleep(0.01)
    assert leaked() == {}


@pytest.fixture(autouse=True)
def unread_failures_stay_with_their_test(nothing_is_leaked):
    """The collector would otherwise log them in the middle of another."""
    yield
    logging.getLogger("fastexec").disabled = True
    log_unread_failures()
    logging.getLogger("fastexec").disabled = False


@pytest.fixture
def managed():
    """Hands an executor back, and shuts it down after the test."""
    executors = []
    yield lambda executor: executors.append(executor) or executor
    for executor in executors:
        executor.__exit__(KeyboardInterrupt, KeyboardInterrupt(), None)
    assert fastexec.check_synchronize() == 0


@pytest.fixture
def threads(managed):
    return lambda *args, **options: managed(fastexec.Executor(*args, **options))


@pytest.fixture
def processes(managed):
    return lambda *args, **options: managed(fastexec.ProcessExecutor(*args, **options))


@pytest.fixture
def gate(managed):  # opened before the executors are shut down
    gate = Gate()
    yield gate
    gate.open()


@pytest.fixture
def process_gate(managed):
    with tempfile.TemporaryDirectory() as folder:
        gate = ProcessGate(folder)
        yield gate
        gate.open()
        gate.close()


@pytest.fixture(params=["threads", "processes"])
def kind(request):
    return request.param


@pytest.fixture
def executors(request, kind):
    """Makes native executors, of each kind in turn."""
    return request.getfixturevalue(kind)


@pytest.fixture
def pools(managed, kind):
    """Makes fastexec.futures executors, of each kind in turn."""
    cls = futures.ThreadPoolExecutor if kind == "threads" else futures.ProcessPoolExecutor
    return lambda *args, **options: managed(cls(*args, **options))


@pytest.fixture
def any_gate(request, kind):
    """A gate for the workers of `executors`."""
    return request.getfixturevalue("gate" if kind == "threads" else "process_gate")


@pytest.fixture
def busy(executors, any_gate):
    """Makes an executor whose one worker is held at `any_gate`."""

    def make(*args, **options):
        executor = executors(1, *args, **options)
        executor.submit(any_gate)
        any_gate.await_arrival()
        return executor

    return make


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip("the corpus of real PDFs is absent")
    return CORPUS


@pytest.fixture(autouse=True, scope="session")
def no_real_object_storage():
    """A test that names an s3:// URL by mistake must not reach a real service or credentials."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:0")
        yield
