"""Telling the user why nothing seems to happen."""

import logging
from collections.abc import Callable
from contextvars import ContextVar

notify: ContextVar[Callable[[str], object]] = ContextVar(
    "notify", default=logging.getLogger("fastexec").warning
)
"""The command puts its own way here, as it silences the logs on a cluster."""
