"""Spin explores every interleaving of the model of the sleep protocol."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    not shutil.which("spin") and "REQUIRE_SPIN" not in os.environ, reason="spin is not installed"
)


@pytest.fixture
def spin(tmp_path):
    def search(*options):
        shutil.copytree(Path(__file__).parent, tmp_path, dirs_exist_ok=True)
        command = ["spin", *options, "scheduler.pml"]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    return search


def test_no_interleaving_hangs_or_breaks_an_invariant(spin):
    report = spin("-run", "-O1", "-DSAFETY", "-m1000000")
    assert "errors: 0" in report, report
    assert "max search depth too small" not in report
    assert "Search not completed" not in report


@pytest.mark.parametrize(
    "plant",
    [
        "PARK_FORGETS_AN_EARLIER_UNPARK",
        "A_TIMEOUT_OVERLOOKS_ITS_WAKER",
        "A_SEARCHER_CALLS_NO_OTHER",
    ],
)
def test_a_planted_lost_wake_up_is_found(spin, plant):
    # Assertions are ignored (-A), so that it has to find the hang itself.
    report = spin(f"-D{plant}", "-run", "-O0", "-DSAFETY", "-m1000000", "-A")
    assert "pan:1: invalid end state" in report, report
