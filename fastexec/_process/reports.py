"""What a native worker process reports while its task runs: log records, and spans."""

import logging
import os
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from fastexec._core.engine import trace_here
from fastexec._process.plain import is_plain
from fastexec._tracing import TraceEvent, span_recorders

_MOST_WAITING = 10_000  # from threads that log while no task runs
_PLAIN = (str, int, float, bool, bytes, type(None))

senders: list[Callable[[], None]] = []
"""In a worker, the last of these sends what is waiting, if this thread can."""

_waiting_records: deque[dict[str, Any]] = deque(maxlen=_MOST_WAITING)
_waiting_spans: deque[TraceEvent] = deque()


class Report(NamedTuple):
    records: list[dict[str, Any]]
    spans: list[TraceEvent]

    def deliver(self) -> None:
        """In the parent, on the thread that supervises the worker."""
        for fields in self.records:
            record = logging.makeLogRecord(fields)
            logger = logging.getLogger(record.name)
            try:
                if logger.isEnabledFor(record.levelno):
                    logger.handle(record)
            except Exception:  # a handler's or filter's fault is not the task's
                logging.Handler().handleError(record)
        if self.spans and (trace := trace_here()) is not None:
            for span in self.spans:
                trace.add(span)


def logging_levels() -> dict[str, int]:
    """In the parent. The root's is under the empty name."""
    loggers = logging.root.manager.loggerDict.copy().items()
    own = {name: each.level for name, each in loggers if isinstance(each, logging.Logger)}
    return {"": logging.root.level} | {name: level for name, level in own.items() if level}


# In the worker


class _Forwarder(logging.Handler):
    levels: dict[str, int] = {}  # noqa: RUF012 (those that the parent gave last)

    def handle(self, record: logging.LogRecord) -> bool:
        """With no lock, since a task's thread may wait here for the parent."""
        if _has_own_handler(logging.getLogger(record.name)) or os.getpid() != _own_process:
            return False
        try:
            _waiting_records.append(_fields_of(record))
        except Exception:
            self.handleError(record)
        if threading.current_thread() is threading.main_thread():
            senders[-1]()
        return True


_forwarder = _Forwarder()
_own_process = 0


def _has_own_handler(logger: logging.Logger | None) -> bool:
    """One that a module adds on import is in the parent too, and would write the record twice."""
    while logger is not None:
        if not all(isinstance(each, _Forwarder | logging.NullHandler) for each in logger.handlers):
            return True
        logger = logger.parent
    return False


def _fields_of(record: logging.LogRecord) -> dict[str, Any]:
    """As plain data, so that it always crosses."""
    fields = vars(record) | {"msg": record.getMessage(), "args": None, "exc_info": None}
    if record.exc_info:
        fields["exc_text"] = logging.Formatter().formatException(record.exc_info)
    return {name: _plain(value) for name, value in fields.items() if name != "message"}


def _plain(value: object) -> object:
    return value if type(value) in _PLAIN or is_plain(value) else str(value)


def forget_inherited_handlers() -> None:
    """A forked worker has the parent's, which would write each record a second time."""
    for logger in [logging.root, *logging.root.manager.loggerDict.values()]:
        if isinstance(logger, logging.Logger):
            logger.handlers, logger.propagate = [], True
    span_recorders.clear()
    _waiting_records.clear()
    _waiting_spans.clear()


def configure(token: object, levels: dict[str, int], is_traced: bool) -> None:
    """A task, which the parent sends first, and again whenever these change."""
    global _own_process
    _own_process = os.getpid()
    span_recorders[:] = [_waiting_spans.append] * is_traced
    if logging.root.handlers not in ([], [_forwarder]):
        return  # its initializer has set up logging
    logging.root.addHandler(_forwarder)
    for name, level in (dict.fromkeys(_forwarder.levels, logging.NOTSET) | levels).items():
        logging.getLogger(name).setLevel(level)
    _forwarder.levels = levels


def take_report() -> Report | None:
    if not (_waiting_records or _waiting_spans):
        return None
    return Report(_drain(_waiting_records), _drain(_waiting_spans))


def _drain[T](waiting: deque[T]) -> list[T]:
    return [waiting.popleft() for _ in range(len(waiting))]
