"""What was measured, and the tables that show it."""

from typing import NamedTuple

_SCALES = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs")],
    "B": [(1e6, "MB"), (1e3, "kB"), (1, "B")],
    "%": [(0.01, "%")],
    "": [(1, "")],
}


class Ratio(NamedTuple):
    """A cost of ours beside a peer's. `theirs` is None if the peer is not installed."""

    work: str
    peer: str
    ours: float
    theirs: float | None
    unit: str
    target: float | None
    is_headline: bool = False

    HEADINGS = ("Work", "fastexec", "Peer", "Its cost", "Ratio", "Target")

    def cells(self):
        ours = _quantity(self.ours, self.unit)
        if self.theirs is None:
            return self.work, ours, self.peer, "skipped", "", ""
        ratio = self.theirs / self.ours
        verdict = "" if self.target is None else f"{self.target:.3g}x"
        if self.target is not None and ratio < self.target:
            verdict += ", missed"
        theirs = _quantity(self.theirs, self.unit)
        return self.work, ours, self.peer, theirs, f"{ratio:.3g}x", verdict


class Bound(NamedTuple):
    """A cost of ours that has no peer, and perhaps a limit."""

    work: str
    ours: float
    unit: str
    limit: float | None = None

    HEADINGS = ("Measure", "fastexec", "Limit")

    def cells(self):
        verdict = "" if self.limit is None else _quantity(self.limit, self.unit)
        if self.limit is not None and self.ours > self.limit:
            verdict += ", missed"
        return self.work, _quantity(self.ours, self.unit), verdict


def format_tables(results):
    """As Markdown."""
    by_kind = [[result for result in results if type(result) is kind] for kind in (Ratio, Bound)]
    return "\n\n".join(_table(rows) for rows in by_kind if rows)


def _table(results):
    rows = [results[0].HEADINGS, *(result.cells() for result in results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=False))} |" for row in rows)


def _quantity(value, unit):
    scales = _SCALES[unit]
    scale, name = next((entry for entry in scales if abs(value) >= entry[0]), scales[-1])
    return f"{float(f'{value / scale:.3g}'):,g} {name}".strip()
