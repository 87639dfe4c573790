"""Task bodies that worker processes can import."""

import os

STATE = "as imported"


def echo(token, value=None):
    return value


def fail(token, error):
    raise error


def pid(token=None):
    return os.getpid()


def until_cancelled(token, started=None):
    if started is not None:
        started()
    token.wait_for_cancellation(20)
    token.throw_if_cancelled()


def set_state(value):
    global STATE
    STATE = value


def get_state(token=None):
    return STATE


def make_state_reader():
    return lambda token=None: STATE


class Sentinel:
    """Something to hold a weak reference to."""
