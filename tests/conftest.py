import tempfile
from pathlib import Path

import pytest

import fastexec
from fastexec import futures
from support.gates import Gate, ProcessGate

CORPUS = Path(__file__).parents[2] / "shared" / "corpus"


@pytest.fixture
def managed():
    """Hands an executor back, and shuts it down after the test."""
    executors = []
    yield lambda executor: executors.append(executor) or executor
    for executor in executors:
        executor._interrupt()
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
