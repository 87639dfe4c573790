"""The body whose worker processes are killed. It is apart so that they need not import pytest."""

import os
import time


def work(journal, number, seconds, ballast):
    with open(journal, "a") as file:
        file.write(f"{number}\n")
    time.sleep(seconds)
    return os.getpid(), number, ballast


def work_with_token(token, *args):
    return work(*args)
