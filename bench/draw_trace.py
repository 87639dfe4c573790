"""Traces a render of the PDFs in a folder, and draws a part of it as docs/trace.svg."""

import html
import json
import sys
import tempfile
from pathlib import Path

from fastexec import pdf

SHOWN = 60_000  # microseconds, from the middle of the run
WIDTH, LABELS, ROW = 900, 70, 19  # pixels
COLORS = {
    "open": "#c9b3e6",
    "parse": "#f2c57c",
    "draw": "#8fc1f0",
    "encode": "#9bd6a4",
    "write": "#f0a0a0",
}


def trace_of(folder):
    with tempfile.TemporaryDirectory() as scratch, pdf.Renderer(2) as renderer:
        with renderer.trace(path := Path(scratch, "trace.json")):
            renderer.render_files(folder, Path(scratch, "out"))
        return [
            event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"
        ]


def shapes_of(event, start):
    scale = (WIDTH - LABELS) / SHOWN
    left = LABELS + max(event["ts"] - start, 0) * scale
    width = min(LABELS + (event["ts"] + event["dur"] - start) * scale, WIDTH) - left
    level = 0 if event["cat"] == "task" else 2 if event["name"] in COLORS else 1
    top = 6 + (event["tid"] - 1) * (3 * ROW + 10) + level * ROW
    color = COLORS.get(event["name"], ["#c8ccd2", "#e4e6ea"][min(level, 1)])
    if width > 0.3:
        box = f'x="{left:.1f}" y="{top}" width="{width:.1f}" height="{ROW - 1}"'
        yield f'<rect {box} fill="{color}" stroke="white" stroke-width="0.5"/>'
    if width > 6.5 * len(event["name"]) + 4:
        yield f'<text x="{left + 3:.1f}" y="{top + 13}">{html.escape(event["name"])}</text>'


def picture_of(events):
    start, bottom = events[len(events) // 2]["ts"], 6 * ROW + 44
    shapes = [f'<rect width="{WIDTH}" height="{bottom + 8}" fill="white"/>']
    shapes += [shape for event in events for shape in shapes_of(event, start)]
    shapes += [f'<text x="4" y="{36 + n * (3 * ROW + 10)}">worker {n + 1}</text>' for n in range(2)]
    for number, (phase, color) in enumerate(COLORS.items()):
        left = LABELS + 80 * number
        shapes.append(f'<rect x="{left}" y="{bottom - 10}" width="12" height="12" fill="{color}"/>')
        shapes.append(f'<text x="{left + 16}" y="{bottom}">{phase}</text>')
    shapes.append(
        f'<text x="{WIDTH - 4}" y="{bottom}" text-anchor="end">{SHOWN // 1000} ms across</text>'
    )
    size = f'width="{WIDTH}" height="{bottom + 8}" font-family="sans-serif" font-size="11"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/trace.svg").write_text(picture_of(trace_of(sys.argv[1])))
