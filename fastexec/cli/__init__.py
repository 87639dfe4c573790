"""The `fastexec` command: a thin layer on fastexec.pdf."""

import contextlib
import contextvars
import gc
import logging
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import NoReturn

from fastexec import pdf
from fastexec.cli.arguments import Call, StatusCall, parse
from fastexec.cli.terminal import ProgressBar, describe_status, escape, say, summarize
from fastexec.pdf._notices import notify
from fastexec.pdf._options import is_command
lazy from fastexec.cli.log import Log, is_logged

_ALL_DONE, _SOME_FAILED, _WRONG_CALL = 0, 1, 2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _Stopped(KeyboardInterrupt):
    """A signal asked the run to stop."""

    def __init__(self, signal_number: int) -> None:
        self.exit_status = 128 + signal_number


class _RecordsLost(Exception):
    """Standard output takes no more. Its argument says why."""


def run() -> NoReturn:
    """The program."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # it was closed when the program started
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    status = main(owns_process=True)
    gc.freeze()  # or the interpreter's last collections would take a tenth of a short run
    sys.exit(status)


def main(argv: Sequence[str] | None = None, *, owns_process: bool = False) -> int:
    """Run the command, and return its exit status."""
    with _stopping_on_signals():
        try:
            call = parse(argv)
            if isinstance(call, StatusCall):
                return _show_status(call)
            call.worker_options["fork_first"] = owns_process
            return contextvars.copy_context().run(_render, call)
        except _Stopped as stop:
            return stop.exit_status


def _show_status(call: StatusCall) -> int:
    gc.disable()  # it would go over a million documents' tallies again and again
    try:
        status = pdf.status(call.output, verify=call.verify)
        for line in [status.to_json()] if call.json else describe_status(status):
            print(escape(line), flush=True)
    except BrokenPipeError:
        _discard_output()
    except (pdf.OutputError, OSError) as error:
        say(f"fastexec: {error}")
        return _WRONG_CALL if isinstance(error, pdf.FolderError) else _SOME_FAILED
    finally:
        gc.enable()
    return _ALL_DONE if status.is_complete else _SOME_FAILED


def _discard_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for Python's last flush


def _render(call: Call) -> int:
    is_command.set(True)
    notify.set(lambda notice: say(f"fastexec: {notice}"))
    began = time.monotonic()
    report = pdf.Report()
    try:
        _run(call, report)
        ending, status = "Done", _SOME_FAILED if report.failures else _ALL_DONE
    except _Stopped as stop:
        ending, status = "Interrupted", stop.exit_status
    except _RecordsLost as loss:
        _discard_output()
        ending, status = f"Stopped, as {loss}", _SOME_FAILED
    except (pdf.OutputError, pdf.ClusterError, BrokenExecutor, OSError) as error:
        say(f"fastexec: {error}")
        if isinstance(error, pdf.FolderError):
            return _WRONG_CALL
        ending, status = "Stopped", _SOME_FAILED
    unsaid = [record for record in report.failures if sys.stderr.isatty() or not is_logged(record)]
    summarize(report, unsaid, ending, time.monotonic() - began, call.quiet)
    return status


def _run(call: Call, report: pdf.Report) -> None:
    with (
        _without_logs() if call.worker_options.get("scheduler") else contextlib.nullcontext(),
        pdf.Renderer(**call.worker_options) as renderer,  # it forks, so it comes before any thread
        contextlib.nullcontext() if call.trace is None else renderer.trace(call.trace),
        contextlib.closing(_progress_of(report, call.quiet)) as bar,
    ):

        def on_record(record: pdf.Record) -> None:
            report.add(record)
            bar.advance(record)
            if call.json:
                _print_record(bar, record)

        renderer.render_files(
            call.inputs, call.output, progress=on_record, estimate=bar.expect, **call.options
        )


def _progress_of(report: pdf.Report, quiet: bool) -> ProgressBar | Log:
    return ProgressBar(quiet) if sys.stderr.isatty() else Log(report, quiet)


def _print_record(bar: ProgressBar | Log, record: pdf.Record) -> None:
    try:
        bar.print(record.to_json())
    except BrokenPipeError:
        raise _RecordsLost("nobody reads the records") from None
    except OSError as error:
        raise _RecordsLost(f"the records cannot be printed ({error.strerror})") from None


@contextlib.contextmanager
def _without_logs() -> Iterator[None]:
    """Dask logs tracebacks about a lost connection, which we report in one line."""
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


@contextlib.contextmanager
def _stopping_on_signals() -> Iterator[None]:
    def stop(signal_number: int, frame: object) -> None:
        for number in _STOP_SIGNALS:  # stopping takes a second at most, and must not be cut short
            signal.signal(number, lambda *_: None)
        raise _Stopped(signal_number)

    previous = {number: signal.signal(number, stop) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
