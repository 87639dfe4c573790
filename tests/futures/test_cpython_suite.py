"""CPython's own tests, where this interpreter ships them."""

import os
from pathlib import Path

import pytest

from support.processes import started

# Its test_future module is about the Future class alone, which fastexec.futures re-exports.
MODULES = ["init", "shutdown", "thread_pool", "process_pool", "deadlock", "wait", "as_completed"]


@pytest.mark.parametrize("module", MODULES)
def test_module(module):
    if "CPYTHON_TESTS" not in os.environ:
        pytest.importorskip("test.test_concurrent_futures")
    with started(Path(__file__).with_name("run_cpython_suite.py"), f"test_{module}") as process:
        _, report = process.communicate()
    assert process.returncode == 0, report
