"""What the command shows: the progress bar and the summary."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

lazy from tqdm import tqdm

from fastexec import pdf
from fastexec.pdf._options.selection import PageSelection


class ProgressBar:
    """It appears with the first page that is drawn."""

    def __init__(self, quiet: bool) -> None:
        self._is_wanted = not quiet
        self._bar: Any = None
        self._expected = self._skipped = 0

    def expect(self, count: int) -> None:
        self._expected = count

    def advance(self, record: pdf.Record) -> None:
        if record.status == "skipped":  # counted, they would distort the rate and the time left
            self._skipped += 1
        elif self._is_wanted:
            total = self._expected - self._skipped
            if self._bar is None:
                self._bar = tqdm(
                    total=total, unit=" pages", leave=False, dynamic_ncols=True, smoothing=0.1
                )
            self._bar.total = total
            self._bar.update()

    def print(self, line: str) -> None:
        if self._bar is not None and sys.stdout.isatty():
            self._bar.clear()
        print(line, flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def summarize(
    report: pdf.Report, failures: Iterable[pdf.Record], ending: str, seconds: float, quiet: bool
) -> None:
    """`failures` are those that have not been shown yet."""
    for line in describe_records(report.warnings, failures):
        say(line)
    if not quiet:
        earlier = f", {report.skipped} already done" if report.skipped else ""
        if report.replaced:
            say(f"Replaced {count(report.replaced, 'page')} drawn with other options.")
        say(
            f"{ending}: {count(report.rendered, 'page')} written in {seconds:.1f} s "
            f"({report.rendered / seconds:.0f} pages/s){earlier}, "
            f"{count(len(report.failures), 'failure')}."
        )


def say(line: str) -> None:
    print(escape(line) + "\n", end="", file=sys.stderr)  # in one write, as parts may share a log


def escape(text: str) -> str:
    """File names are anyone's text, and must not be able to drive the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def describe_status(status: pdf.Status) -> Iterator[str]:
    yield from describe_records(status.warnings, status.failures)
    yield from (f"damaged: {path}: {fault}" for path, fault in status.damaged.items())
    for part, why in status.unfinished_parts.items():
        yield f"unfinished: {'the last run' if part == '0/1' else f'part {part}'}: {why}"
    yield (
        f"{count(status.done, 'page')} done, {count(status.failed, 'failure')}, "
        f"{count(status.unfinished, 'page')} unfinished."
    )


def describe_records(warned: Iterable[pdf.Record], failed: Iterable[pdf.Record]) -> Iterator[str]:
    yield from _grouped(
        "warning", ((record, each) for record in warned for each in record.warnings)
    )
    yield from _grouped("failed", ((record, record.error or "") for record in failed))


def describe(label: str, source: str, pages: list[int], cause: str) -> str:
    where = f", page{'s' * (len(pages) > 1)} {PageSelection.of(pages)}" if pages else ""
    return f"{label}: {source}{where}: {cause}"


def _grouped(label: str, notes: Iterable[tuple[pdf.Record, str]]) -> Iterator[str]:
    """One line for all the pages of a source that have the same thing wrong."""
    groups: dict[tuple[str, str], list[int]] = {}
    for record, cause in notes:
        groups.setdefault((record.source, cause), []).extend([record.page] if record.page else [])
    for (source, cause), pages in sorted(groups.items(), key=lambda group: (group[0][0], group[1])):
        yield describe(label, source, pages, cause)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
