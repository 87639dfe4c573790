"""Rendering the plain-Python way: a library in a standard pool of 2 processes.

Each worker keeps its document open. With the format "memory", pixels go back to the parent.
Usage: render_pool.py ENGINE FOLDER OUTPUT DPI FORMAT
"""

import functools
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

QUALITY = 90
PILLOW_OPTIONS = {
    "jpeg": {"quality": QUALITY},
    "webp": {"quality": QUALITY, "method": 2},
    "tiff": {"compression": "tiff_adobe_deflate"},
}


@functools.lru_cache(maxsize=1)
def open_document(engine, path):
    library = __import__(engine)
    if engine == "pymupdf":
        return library.open(path)
    document = library.PdfDocument(path)
    document.init_forms()
    return document


def count_pages(engine, path):
    return len(open_document(engine, path))


def render_page(engine, path, index, target, dpi, format):
    page = open_document(engine, path)[index]
    if engine == "pymupdf":
        pixmap = page.get_pixmap(dpi=dpi)
        return pixmap.samples if format == "memory" else pixmap.save(target, jpg_quality=QUALITY)
    if format == "memory":
        return bytes(page.render(scale=dpi / 72, rev_byteorder=True).buffer)
    return page.render(scale=dpi / 72).to_pil().save(target, **PILLOW_OPTIONS.get(format, {}))


def render_with_library(engine, paths, output, dpi, format):
    __import__(engine)  # once, before the workers fork
    with ProcessPoolExecutor(2) as pool:
        counts = pool.map(functools.partial(count_pages, engine), paths)
        pages = [
            pool.submit(render_page, engine, path, i, f"{output}/{n}-{i}.{format}", dpi, format)
            for n, (path, count) in enumerate(zip(paths, counts, strict=True))
            for i in range(count)
        ]
        pages.reverse()
        while pages:
            pages.pop().result()


def render_with_mutool(paths, output, dpi, format):
    def draw(number, path):
        target = f"{output}/{number}-%d.{format}"
        subprocess.run(["mutool", "draw", "-q", "-r", str(dpi), "-o", target, path], check=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(draw, range(len(paths)), paths))


if __name__ == "__main__":
    engine, folder, output, dpi, format = sys.argv[1:]
    paths = sorted(Path(folder).rglob("*.pdf"))
    if engine == "mutool":
        render_with_mutool(paths, output, int(dpi), format)
    else:
        render_with_library(engine, paths, output, int(dpi), format)
