"""The private protocol by which concurrent.futures.wait() hears that a future is done.

A waiter has add_result(future), add_exception(future) and add_cancelled(future), and gets
exactly one of those calls. Tasks and standard futures both keep to it.
"""

from typing import Any

DONE_STATES = ("FINISHED", "CANCELLED_AND_NOTIFIED")


def add_waiter(future: Any, waiter: object) -> bool:
    """Return False, and add nothing, if the future is already done."""
    with future._condition:
        if future._state in DONE_STATES:
            return False
        future._waiters.append(waiter)
        return True


def remove_waiter(future: Any, waiter: object) -> None:
    with future._condition:
        future._waiters.remove(waiter)


def finish_announcing(task: Any) -> None:
    """If a task is done, return only once all its waiters have been told."""
    with task._condition:
        pass
