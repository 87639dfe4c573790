import faulthandler
import logging
import sys

import pytest

from .footprint import Footprint

pytest.register_assert_rewrite("stress.ledger", "stress.traffic")

WATCHDOG_SECONDS = 90


def pytest_addoption(parser):
    parser.addoption(
        "--stress-percent",
        type=float,
        default=1,
        help="size of the stress tests: 100 is ten million operations and a thousand kills",
    )


@pytest.fixture
def stress(request, capsys, caplog):
    """Repeats `play_round(seed) -> Counter` until its count of `unit` is large enough.

    Every round cleans up after itself, so none may leave the process larger than the first did.
    """

    def run(play_round, unit, full_size):
        goal = full_size * request.config.getoption("--stress-percent") / 100
        with capsys.disabled():
            counts = watched(play_round, 0)
            first = latest = Footprint.take()
            seed = 1
            while seed == 1 or counts[unit] < goal:
                counts += watched(play_round, seed)
                latest = Footprint.take()
                latest.assert_no_larger_than(first)
                seed += 1
            if goal >= full_size:
                print(f"\n{request.node.name}: {seed} rounds\n  first {first}\n  last  {latest}")
                for name, count in sorted(counts.items()):
                    print(f"{count:14,} {name}")

    def watched(play_round, seed):
        # This replaces pytest's watchdog, whose limit is for a whole test.
        faulthandler.dump_traceback_later(WATCHDOG_SECONDS, exit=True, file=sys.__stderr__)
        counts = play_round(seed)
        # What a reply or callback raises is only logged.
        assert not [record for record in caplog.records if record.levelno >= logging.ERROR]
        return counts

    yield run
    faulthandler.cancel_dump_traceback_later()
