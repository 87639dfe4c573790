"""Forcing an interleaving: a gate holds whoever passes it until the test opens it."""

import os
import queue
import select
import threading
import time

PATIENCE = 20.0
"""How long anything that must happen may take. Passing tests never wait this long."""


class Gate:
    """For threads. It is also a body: `executor.submit(gate)` occupies a worker."""

    def __init__(self):
        self._arrivals = threading.Semaphore(0)
        self._opened = threading.Event()

    def __call__(self, *args):
        self._arrivals.release()
        assert self._opened.wait(PATIENCE), "the gate was never opened"

    def await_arrival(self, count=1):
        for _ in range(count):
            assert self._arrivals.acquire(timeout=PATIENCE), "nobody arrived at the gate"

    def open(self):
        self._opened.set()


class ProcessGate:
    """The same for processes, over two named pipes. An arrival gives its process id."""

    def __init__(self, folder):
        self._paths = [os.path.join(folder, name) for name in ("arrivals", "opened")]
        for path in self._paths:
            os.mkfifo(path)
        self._arrivals, self._opened = (os.open(path, os.O_RDWR) for path in self._paths)

    def __getstate__(self):
        return {"_paths": self._paths}

    def __call__(self, *args):
        self.arrive()
        with open(self._paths[1], "rb", buffering=0) as opened:
            assert select.select([opened], [], [], PATIENCE)[0], "the gate was never opened"

    def arrive(self, pid=None):
        with open(self._paths[0], "r+b", buffering=0) as arrivals:  # "w" would remake a removed one
            arrivals.write((pid or os.getpid()).to_bytes(4))

    def await_arrival(self):
        assert select.select([self._arrivals], [], [], PATIENCE)[0], "nobody arrived at the gate"
        return int.from_bytes(os.read(self._arrivals, 4))

    def open(self):
        os.write(self._opened, b"!")

    def close(self):
        os.close(self._arrivals)
        os.close(self._opened)


def eventually(condition):
    """Wait for a state that nothing announces, such as a thread having gone to sleep."""
    give_up = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(0.001)


def in_thread(function, *args):
    """Start a call on another thread. Calling what this returns gives the call's outcome."""
    outcome = []

    def run():
        try:
            outcome.append((function(*args), None))
        except BaseException as error:
            outcome.append((None, error))

    def join():
        thread.join(PATIENCE)
        assert outcome, "the thread never finished"
        result, error = outcome[0]
        if error is not None:
            raise error
        return result

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return join


class Calls:
    """A callback that notes its arguments after the token."""

    def __init__(self):
        self._calls = queue.SimpleQueue()

    def __call__(self, token, *args):
        self._calls.put(args)

    def next(self):
        return self._calls.get(timeout=PATIENCE)

    def none_within(self, seconds=0.05):
        """For what must not happen. A pass is only evidence, but a failure is proof."""
        time.sleep(seconds)
        return self._calls.empty()
