"""A measured ratio, and the table that shows them all."""

from typing import NamedTuple

_SCALES = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs")],
    "B": [(1e6, "MB"), (1e3, "kB"), (1, "B")],
}


class Ratio(NamedTuple):
    """A cost of ours beside a peer's. `theirs` is None if the peer is not installed."""

    work: str
    peer: str
    ours: float
    theirs: float | None
    unit: str
    target: float | None

    def cells(self):
        ours = _quantity(self.ours, self.unit)
        if self.theirs is None:
            return self.work, ours, self.peer, "skipped", "", ""
        ratio = self.theirs / self.ours
        verdict = "" if self.target is None else f"{self.target:.3g}x"
        if self.target is not None and ratio < self.target:
            verdict += " MISSED"
        return (
            self.work,
            ours,
            self.peer,
            _quantity(self.theirs, self.unit),
            f"{ratio:.2f}x",
            verdict,
        )


def format_ratios(ratios):
    rows = [("Work", "fastexec", "Peer", "Its cost", "Ratio", "Target")]
    rows += (ratio.cells() for ratio in ratios)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _quantity(value, unit):
    scales = _SCALES[unit]
    scale, name = next((entry for entry in scales if value >= entry[0]), scales[-1])
    return f"{value / scale:.3g} {name}"
