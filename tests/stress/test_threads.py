import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import fastexec

from .traffic import Traffic

THREADS = 7
OPERATIONS_PER_THREAD = 4_000
SIGNAL_INTERVAL = 0.001


@contextlib.contextmanager
def interrupted_by(action):
    """Real signals, each set off by the handler of the one before."""
    wanted = True

    def handler(number, frame):
        action()
        if wanted:
            signal.setitimer(signal.ITIMER_REAL, SIGNAL_INTERVAL)

    previous = signal.signal(signal.SIGALRM, handler)
    signal.raise_signal(signal.SIGALRM)
    try:
        yield
    finally:
        wanted = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def play_round(seed):
    traffic = Traffic(seed)

    def on_signal():
        traffic.log.append("signal")
        traffic.act()

    # The standard pool, so that the drivers owe nothing to the code under test.
    with ThreadPoolExecutor(THREADS) as pool:
        drivers = [pool.submit(traffic.act, OPERATIONS_PER_THREAD) for _ in range(THREADS)]
        try:
            with interrupted_by(on_signal):
                while not all(driver.done() for driver in drivers):
                    traffic.act(10)
                    fastexec.check_synchronize()
        finally:
            fastexec.wait(drivers)  # they may be waiting for replies on this thread
    for driver in drivers:
        driver.result()
    return traffic.close_and_audit()


def test_mixed_operations_lose_nothing_and_leak_nothing(stress):
    stress(play_round, "operations", 10_000_000)
