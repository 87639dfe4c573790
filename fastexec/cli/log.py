"""What the command says during a run when standard error is not a terminal."""

import threading
import time

from fastexec import pdf
from fastexec.cli.terminal import count, describe, say
from fastexec.pdf._failures import NOT_TRIED

_INTERVAL = 10.0


class Log:
    """Each failure as it happens, and a line of progress now and then, even in a stalled run."""

    def __init__(self, report: pdf.Report, quiet: bool) -> None:
        self._report = report
        self._began = time.monotonic()
        self._expected = 0
        self._closed = threading.Event()
        if not quiet:
            threading.Thread(target=self._say_progress, name="fastexec-log", daemon=True).start()

    def expect(self, count: int) -> None:
        self._expected = count

    def advance(self, record: pdf.Record) -> None:
        if is_logged(record):
            say(
                describe(
                    "failed",
                    record.source,
                    [record.page] if record.page else [],
                    record.error or "",
                )
            )

    def print(self, line: str) -> None:
        print(line, flush=True)

    def close(self) -> None:
        self._closed.set()

    def _say_progress(self) -> None:
        while not self._closed.wait(_INTERVAL):
            report, seconds = self._report, time.monotonic() - self._began
            total = f" of about {self._expected - report.skipped}" if self._expected else ""
            say(
                f"progress: {report.rendered}{total} pages written in {seconds:.0f} s "
                f"({report.rendered / seconds:.0f} pages/s), {report.skipped} already done, "
                f"{count(len(report.failures), 'failure')}"
            )


def is_logged(record: pdf.Record) -> bool:
    """The pages that were given up on are left for the summary, which has one line for them."""
    return record.status == "failed" and record.error != NOT_TRIED
