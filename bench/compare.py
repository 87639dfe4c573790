"""Score every page of a corpus against MuPDF and Poppler, and picture the worst.

A page's score is its distance from the nearer of the two, since either may be the one at fault.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy
from PIL import Image, ImageDraw

from fastexec import pdf

ROOT = Path(__file__).resolve().parent.parent
TOOLS = {"mutool": "mupdf-tools", "pdftoppm": "poppler-utils"}  # with their Debian packages
NAMES = ("fastexec", "MuPDF", "Poppler")
SIDE = 1280  # pixels. With fewer, the weight of thin lines outranks real faults.
SHEET_SIDE = 640
GRID = 40  # cells a side. In one, differences of anti-aliasing average out.
WORST_CELLS = 8  # so that one missing word counts, on a page that is otherwise right
SHAPE_TOLERANCE = 3  # pixels
FARTHEST = 255.0
CAPTION_HEIGHT = 24
TOOL_TIMEOUT = 600


class Comparison(NamedTuple):
    label: str
    distances: list[float]
    """From MuPDF and from Poppler."""
    files: list[Path | None]
    """In the order of NAMES. None if that renderer has failed."""
    notes: str


def read_passwords(corpus: Path) -> dict[Path, str]:
    """From the fourth column of the table in its SOURCES.md, or in that of a folder above it."""
    table = next(
        filter(Path.exists, (top / "SOURCES.md" for top in (corpus, *corpus.parents))), None
    )
    if table is None:
        return {}
    rows = re.findall(r"(?m)^\| (\S+) \|[^|]*\|[^|]*\| `(.+?)` \|", table.read_text())
    return {table.parent / name: password for name, password in rows}


def run_tool(command: list[str], folder: Path) -> dict[int, Path]:
    """The pages that it has written, by number, even if it has then failed."""
    folder.mkdir()
    try:
        subprocess.run(command, cwd=folder, capture_output=True, timeout=TOOL_TIMEOUT)
    except subprocess.TimeoutExpired:
        print(f"{command[0]} took too long", file=sys.stderr)
    return {int(file.stem.removeprefix("page-")): file for file in folder.iterdir()}


def distance(ours: Path | None, theirs: Path | None) -> float:
    """The mean difference, from 0 to 255, in the cells where two pictures differ most."""
    if ours is None or theirs is None:
        return 0.0 if ours is theirs else FARTHEST
    with Image.open(ours) as one, Image.open(theirs) as other:
        if abs(numpy.subtract(one.size, other.size)).max() > SHAPE_TOLERANCE:
            return FARTHEST
        cells = [
            numpy.asarray(each.convert("RGB").resize((GRID, GRID), Image.Resampling.BILINEAR), int)
            for each in (one, other)
        ]
    return float(numpy.sort(abs(cells[0] - cells[1]).max(axis=2).ravel())[-WORST_CELLS:].mean())


def compare(
    renderer: pdf.Renderer, path: Path, label: str, password: str, folder: Path
) -> Iterator[Comparison]:
    records: list[pdf.Record] = []
    options = {"size": (SIDE, SIDE), "format": "ppm", "password": password or None}
    renderer.render_files(path, folder, progress=records.append, **options)
    ours = {record.page or 1: record for record in records}
    mutool = ["mutool", "draw", "-p", password, "-w", f"{SIDE}", "-h", f"{SIDE}"]
    pdftoppm = ["pdftoppm", "-upw", password, "-cropbox", "-scale-to", f"{SIDE}"]
    theirs = [
        run_tool([*mutool, "-r", "9999", "-o", "page-%d.ppm", str(path)], folder / "mupdf.pages"),
        run_tool([*pdftoppm, str(path), "page"], folder / "poppler.pages"),
    ]
    for number in sorted(set(ours).union(*theirs)):
        record = ours.get(number)
        file = folder / record.output if record and record.output else None
        others = [pages.get(number) for pages in theirs]
        notes = (record.error or "; ".join(record.warnings)) if record else "no such page"
        distances = [distance(file, other) for other in others]
        yield Comparison(f"{label}, page {number}", distances, [file, *others], notes)


def contact_sheet(comparisons: list[Comparison]) -> Image.Image:
    row_height = SHEET_SIDE + CAPTION_HEIGHT
    sheet = Image.new("RGB", (SHEET_SIDE * len(NAMES), row_height * len(comparisons)), "lightgray")
    pen = ImageDraw.Draw(sheet)
    for row, (label, distances, files, _) in enumerate(comparisons):
        details = [label, *(f"{each:.1f} away" for each in distances)]
        for column, (name, detail, file) in enumerate(zip(NAMES, details, files, strict=True)):
            left, top = column * SHEET_SIDE, row * row_height
            pen.text((left + 4, top + 4), f"{name}: {detail}", "black", font_size=15)
            if file is not None:
                with Image.open(file) as picture:
                    picture.thumbnail((SHEET_SIDE, SHEET_SIDE))
                    sheet.paste(picture, (left, top + CAPTION_HEIGHT))
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, default=ROOT.parent / "shared/corpus")
    parser.add_argument("--worst", type=int, default=12, help="how many pages to show")
    parser.add_argument("--sheet", type=Path, default=ROOT / "build/compare.png")
    arguments = parser.parse_args()
    if missing := [f"{tool} (in {TOOLS[tool]})" for tool in TOOLS if not shutil.which(tool)]:
        sys.exit(f"cannot compare without {' and '.join(missing)}")
    corpus = arguments.corpus.resolve()
    if not (paths := sorted(corpus.rglob("*.pdf"))):
        sys.exit(f"there are no PDFs in {corpus}")
    passwords, worst, count = read_passwords(corpus), [], 0
    with tempfile.TemporaryDirectory() as scratch, pdf.Renderer() as renderer:
        for number, path in enumerate(paths):
            label, folder = str(path.relative_to(corpus)), Path(scratch, str(number))
            found = list(compare(renderer, path, label, passwords.get(path, ""), folder))
            count += len(found)
            worst = sorted(worst + found, key=lambda each: -min(each.distances))[: arguments.worst]
            kept = {file for each in worst for file in each.files}
            for file in set(Path(scratch).rglob("*.ppm")) - kept:  # each takes megabytes
                file.unlink()
        arguments.sheet.parent.mkdir(parents=True, exist_ok=True)
        contact_sheet(worst).save(arguments.sheet)
    print(f"The worst of {count} pages, by distance (0 to 255) from each:\n  MuPDF Poppler")
    for label, (mupdf, poppler), _, notes in worst:
        print(f"{mupdf:7.1f} {poppler:7.1f}  {label}" + f" ({notes})" * bool(notes))
    print(f"They are pictured in {arguments.sheet}")


if __name__ == "__main__":
    main()
