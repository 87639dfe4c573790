import contextlib
import os
import socket

import pytest

from support.gates import Calls


@pytest.fixture
def executor(threads):
    return threads(2)


@pytest.fixture
def calls():
    return Calls()


@pytest.fixture(params=["socket", "pipe"])
def stream(request):
    """The reading and the writing end, as unbuffered files."""
    ends = os.pipe() if request.param == "pipe" else [end.detach() for end in socket.socketpair()]
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(open(end, mode, buffering=0))
            for end, mode in zip(ends, ["rb", "wb"], strict=True)
        ]
