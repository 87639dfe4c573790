"""Rendering with a library in a standard pool of 2 processes, as a careful user would.

A task is a whole document, the largest first, and pixels are never copied to change their layout.
With the format "memory" a task is a page, whose pixels go back to the parent.
"""

import argparse
import functools
import importlib
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

QUALITY = 90
EXTENSIONS = {"jpeg": "jpg", "tiff": "tif"}

parser = argparse.ArgumentParser()
parser.add_argument("engine", choices=["pypdfium2", "pylopdf", "pymupdf", "mutool"])
parser.add_argument("folder", type=Path)
parser.add_argument("output", type=Path)
parser.add_argument("--dpi", type=int, default=150)
parser.add_argument("--max-side", type=int)
parser.add_argument("--format", default="png")
parser.add_argument("--compress-level", type=int, default=6)
call = parser.parse_args()

PILLOW_OPTIONS = {
    "png": {"compress_level": call.compress_level},
    "jpeg": {"quality": QUALITY},
    "webp": {"quality": QUALITY, "method": 2},
    "tiff": {"compression": "tiff_adobe_deflate"},
}


@functools.lru_cache(maxsize=1)
def open_document(path):
    library = importlib.import_module(call.engine)
    if call.engine != "pypdfium2":
        return library.open(str(path))
    document = library.PdfDocument(path)
    document.init_forms()
    return document


def count_pages(path):
    return len(open_document(path))


def scale_for(size):
    return min(call.dpi / 72, call.max_side / max(size)) if call.max_side else call.dpi / 72


def draw_pixels(path, index):
    page = open_document(path)[index]
    if call.engine == "pymupdf":
        return page.get_pixmap(dpi=call.dpi).samples
    return bytes(page.render(scale=call.dpi / 72, rev_byteorder=True).buffer)


def write_pages(path):
    (folder := call.output / path.stem).mkdir()
    pattern = f"page-%04d.{EXTENSIONS.get(call.format, call.format)}"
    if call.engine == "mutool":
        command = ["mutool", "draw", "-q", "-r", str(call.dpi), "-o", folder / pattern, path]
        subprocess.run(command, check=True)
        return
    document = open_document(path)
    for index in range(len(document)):
        target = folder / (pattern % (index + 1))
        if call.engine == "pylopdf":
            target.write_bytes(document.render_page(index, dpi=call.dpi, background=(255,) * 3))
        elif call.engine == "pymupdf":
            document[index].get_pixmap(dpi=call.dpi).save(target, jpg_quality=QUALITY)
        else:
            page = document[index]  # the last one is open until now, and so are its fonts
            is_rgbx_taken = call.format in ("jpeg", "webp")  # Pillow then needs no copy
            scale = scale_for(page.get_size())
            bitmap = page.render(scale=scale, rev_byteorder=True, prefer_bgrx=is_rgbx_taken)
            bitmap.to_pil().save(target, **PILLOW_OPTIONS.get(call.format, {}))


def read_pages(pool, paths):
    counts = zip(paths, pool.map(count_pages, paths), strict=True)
    pages = [pool.submit(draw_pixels, path, i) for path, count in counts for i in range(count)]
    pages.reverse()
    while pages:
        pages.pop().result()


if __name__ == "__main__":
    paths = sorted(call.folder.rglob("*.pdf"), key=lambda path: path.stat().st_size, reverse=True)
    if call.engine != "mutool":  # once, before the workers fork
        importlib.import_module(call.engine)
    if call.engine == "pypdfium2":
        importlib.import_module("PIL.Image").preinit()
    with (ThreadPoolExecutor if call.engine == "mutool" else ProcessPoolExecutor)(2) as pool:
        read_pages(pool, paths) if call.format == "memory" else list(pool.map(write_pages, paths))
