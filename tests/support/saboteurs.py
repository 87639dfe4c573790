"""Objects that go wrong at a chosen stage of a task's journey."""

import faulthandler
import os
import signal
import time


def go_wrong(kind, gate):
    if kind == "exception":
        raise LookupError("sabotage")
    if kind == "sys.exit":
        raise SystemExit("sabotage")
    if kind == "os._exit":
        os._exit(9)
    if kind == "segfault":
        faulthandler.disable()
        signal.raise_signal(signal.SIGSEGV)
    if kind == "stall":
        gate()
        raise LookupError("sabotage")
    gate.arrive()
    time.sleep(600)


class AtPickling:
    def __init__(self, *plan):
        self.plan = plan

    def __reduce__(self):
        go_wrong(*self.plan)


class AtUnpickling(AtPickling):
    def __reduce__(self):
        return go_wrong, self.plan


STAGES = {
    "pickle": lambda *plan: (id, AtPickling(*plan)),
    "unpickle": lambda *plan: (id, AtUnpickling(*plan)),
    "run": lambda *plan: (go_wrong, *plan),
    "pickle the result": lambda *plan: (AtPickling, *plan),
    "unpickle the result": lambda *plan: (AtUnpickling, *plan),
}
IN_PARENT = ["pickle", "unpickle the result"]
IN_CHILD = ["unpickle", "run", "pickle the result"]


class WillNotPickle(Exception):
    def __reduce__(self):
        raise TypeError("no")


class WillNotUnpickle(Exception):
    def __reduce__(self):
        return int, self.args


def raise_new(cls, *args):
    raise cls(*args)
