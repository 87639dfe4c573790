"""The text and words that a page shows: its own but for hidden layers, then its annotations'."""

import contextlib
from collections.abc import Generator, Iterator

from fastexec.pdf._storage.sources import Contents
from fastexec.pdf._worker.drawing.pdfium import LoadedPage, LoadedPdf, View
from fastexec.pdf._worker.drawing.text import read_text
from fastexec.pdf._worker.drawing.words import read_words
from fastexec.pdf._worker.mending.mender import PageMender
from fastexec.pdf.results import WordFields


def shown_text(page: LoadedPage, mender: PageMender, view: View) -> str:
    with contextlib.closing(_own_pages(page, mender)) as pages:
        texts = [read_text(own, view) for own in pages]
    known, appearances = mender.annotation_texts(page.box_shown(view))
    with contextlib.closing(_pages_of(appearances, False)) as pages:
        notes = [read_text(next(pages), None) if text is None else text for text in known]
    texts += ("\n".join(note.strip().splitlines()) for note in notes)
    return "\n".join(filter(None, texts))


def shown_words(page: LoadedPage, mender: PageMender, view: View) -> list[WordFields]:
    def pages() -> Iterator[LoadedPage]:
        yield from _own_pages(page, mender)
        yield from _pages_of(mender.annotations_in_place, page.is_media_box)

    return read_words(pages(), view)


def _own_pages(page: LoadedPage, mender: PageMender) -> Generator[LoadedPage]:
    copy = mender.without_hidden_text
    yield from _pages_of(copy, page.is_media_box) if copy else [page]


def _pages_of(copy: bytes | None, is_media_box: bool) -> Generator[LoadedPage]:
    """Each is open until the next."""
    if copy is None:
        return
    with contextlib.closing(LoadedPdf(Contents(None, copy), b"")) as loaded:
        for number in range(1, loaded.page_count + 1):
            if (page := loaded.load_page(number, is_media_box)) is not None:
                yield page
                page.close()
