"""CPython's own tests, where this interpreter ships them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Its test_future module is about the Future class alone, which fastexec.futures re-exports.
MODULES = ["init", "shutdown", "thread_pool", "process_pool", "deadlock", "wait", "as_completed"]


@pytest.fixture(scope="module")
def test_package(tmp_path_factory):
    """This Python's `test` package. CPYTHON_TESTS names another's, for the tests that it lacks."""
    folder = tmp_path_factory.mktemp("cpython")
    if "CPYTHON_TESTS" not in os.environ:
        pytest.importorskip("test.test_concurrent_futures")
        return folder
    shutil.copytree(Path(os.__file__).with_name("test"), folder / "test")
    suite = "test_concurrent_futures"
    if not (folder / "test" / suite).exists():
        shutil.copytree(Path(os.environ["CPYTHON_TESTS"], suite), folder / "test" / suite)
    return folder


@pytest.mark.parametrize("module", MODULES)
def test_module(module, test_package):
    command = [sys.executable, Path(__file__).with_name("run_cpython_suite.py"), f"test_{module}"]
    environment = os.environ | {"PYTHONPATH": str(test_package)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
