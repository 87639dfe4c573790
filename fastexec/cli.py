"""The `fastexec` command: arguments, progress, summary and exit status."""

import argparse
import contextlib
import math
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import NoReturn

from fastexec.pdf.batch import Batch, Progress, start_workers
from fastexec.pdf.options import Appearance, Options, PageSelection
from fastexec.pdf.output import claim_folder

_ALL_DONE, _SOME_FAILED, _WRONG_CALL = 0, 1, 2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _Stopped(KeyboardInterrupt):
    """A signal asked the run to stop."""

    def __init__(self, signal_number: int) -> None:
        self.exit_status = 128 + signal_number


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = _make_parser().parse_args(argv)
    with _stopping_on_signals(), contextlib.ExitStack() as stack:
        try:
            stack.enter_context(claim_folder(arguments.output))
        except OSError as error:
            _say(f"fastexec: cannot write to {arguments.output}: {error.strerror}")
            return _WRONG_CALL
        return _render(arguments)


def _render(arguments: argparse.Namespace) -> int:
    options = Options(
        Appearance(arguments.dpi, arguments.draft),
        arguments.pages,
        tuple(arguments.password),
        arguments.timeout,
    )
    began = time.monotonic()
    batch = Batch(arguments.output, options)
    try:
        with start_workers(arguments.workers) as workers, _progress_bar() as show_progress:
            batch.run(arguments.inputs, workers, show_progress)
    except _Stopped as stop:
        ending, status = "Interrupted", stop.exit_status
    except BrokenExecutor as error:
        _say(f"fastexec: {error}")
        ending, status = "Stopped", _SOME_FAILED
    else:
        ending = "Stopped" if batch.stopped_early else "Done"
        status = _SOME_FAILED if batch.failures else _ALL_DONE
    _summarize(batch, ending, time.monotonic() - began)
    return status


# Arguments


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(_escape(message))


def _make_parser() -> argparse.ArgumentParser:
    defaults = Options()
    parser = _Parser(prog="fastexec", description="Render PDFs to images, fast.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    render = commands.add_parser(
        "render",
        help="render PDFs to PNG",
        description="Render each page to DIR/<name>/page-0001.png.",
        epilog="Exit status: 0 all done, 1 some failed, 2 wrong call, 130 Ctrl-C, 143 SIGTERM.",
        allow_abbrev=False,
    )
    add = render.add_argument
    add("inputs", nargs="+", type=_path, metavar="INPUT", help="a PDF, or a folder to search")
    add("-o", "--output", required=True, type=_path, metavar="DIR", help="where the images go")
    add(
        "--dpi",
        type=_positive(float),
        default=defaults.appearance.dpi,
        help="resolution (default: %(default)g)",
    )
    add("--pages", type=_pages, default=defaults.pages, help="such as 1-3,7,10- (default: all)")
    add("--draft", action="store_true", help="turn anti-aliasing off, for speed")
    add("--password", action="append", default=[], help="one to try; may be repeated")
    add("--workers", type=_positive(int), metavar="N", help="processes (default: the usable CPUs)")
    add(
        "--timeout",
        type=_positive(float),
        default=defaults.timeout,
        metavar="SECONDS",
        help="for each page, opening included (default: %(default)g)",
    )
    return parser


def _path(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return text


def _positive(convert: Callable[[str], float]) -> Callable[[str], float]:
    def positive(text: str) -> float:
        with contextlib.suppress(ValueError):
            if 0 < (value := convert(text)) < math.inf:
                return value
        kind = "whole number" if convert is int else "number"
        raise argparse.ArgumentTypeError(f"{text!r} is not a {kind} above 0")

    return positive


def _pages(text: str) -> PageSelection:
    try:
        return PageSelection.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


# The terminal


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


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[Progress], None]]:
    if not sys.stderr.isatty():
        yield lambda progress: None
        return

    from tqdm import tqdm  # slow to import, and of no use without a terminal

    with tqdm(unit=" pages", leave=False, dynamic_ncols=True, smoothing=0.1) as bar:

        def show(progress: Progress) -> None:
            bar.total = progress.expected_pages
            bar.update(progress.finished_pages - bar.n)

        yield show


def _summarize(batch: Batch, ending: str, seconds: float) -> None:
    for failure in sorted(batch.failures, key=lambda error: (error.source, error.page or math.inf)):
        _say(f"failed: {failure}")
    pages, failures = batch.written_pages, len(batch.failures)
    _say(
        f"{ending}: {pages} page{'s' * (pages != 1)} written in {seconds:.1f} s "
        f"({pages / seconds:.0f} pages/s), {failures} failure{'s' * (failures != 1)}."
    )


def _say(line: str) -> None:
    print(_escape(line), file=sys.stderr)


def _escape(text: str) -> str:
    """File names are anyone's text, and must not be able to drive the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
