"""Spin explores every interleaving of the models of sleep, private forks and parallel loops."""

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
    def search(model, *options):
        shutil.copytree(Path(__file__).parent, tmp_path, dirs_exist_ok=True)
        command = ["spin", *options, f"{model}.pml"]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    return search


@pytest.mark.parametrize("model", ["scheduler", "forks", "loops"])
def test_no_interleaving_hangs_or_breaks_an_invariant(spin, model):
    report = spin(model, "-run", "-O1", "-DSAFETY", "-m1000000")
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
    report = spin("scheduler", f"-D{plant}", "-run", "-O0", "-DSAFETY", "-m1000000", "-A")
    assert "pan:1: invalid end state" in report, report


@pytest.mark.parametrize(
    ("model", "plant"),
    [
        ("forks", "THE_FLAG_IS_READ_OUTSIDE_THE_LATCH"),
        ("forks", "A_CANCELLER_LEAVES_THE_JOB_PRIVATE"),
        ("loops", "THE_FIRST_TO_LEAVE_ENDS_IT"),
        ("loops", "A_LOOP_THAT_ALL_HAVE_LEFT_STAYS_RUNNING"),
    ],
)
def test_a_planted_race_is_found(spin, model, plant):
    assert "assertion violated" in spin(model, f"-D{plant}", "-run", "-O0", "-DSAFETY", "-E")
