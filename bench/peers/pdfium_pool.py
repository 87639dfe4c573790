"""Rendering the plain-Python way: pypdfium2 and Pillow in a standard process pool.

Usage: pdfium_pool.py FOLDER OUTPUT DPI WORKERS
"""

import functools
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pypdfium2


@functools.lru_cache(maxsize=1)
def open_document(path):
    document = pypdfium2.PdfDocument(path)
    document.init_forms()
    return document


def count_pages(path):
    return len(open_document(path))


def render_page(path, index, target, dpi):
    open_document(path)[index].render(scale=dpi / 72).to_pil().save(target)


def main(folder, output, dpi, workers):
    paths = sorted(Path(folder).rglob("*.pdf"))
    with ProcessPoolExecutor(int(workers)) as pool:
        pages = []
        for path, count in zip(paths, pool.map(count_pages, paths), strict=True):
            destination = Path(output, path.relative_to(folder).with_suffix(""))
            destination.mkdir(parents=True)
            for index in range(count):
                target = destination / f"page-{index + 1:04}.png"
                pages.append(pool.submit(render_page, path, index, target, float(dpi)))
        for page in pages:
            page.result()


if __name__ == "__main__":
    main(*sys.argv[1:])
