"""Inputs for the rendering benchmarks."""

from support.pdfs import Page


def letter(number):
    lines = "".join(
        f"(Line {line} of page {number}, with enough words to matter) ' " for line in range(45)
    )
    return Page(f"BT /Helvetica 11 Tf 15 TL 72 740 Td {lines} ET", (612, 792))


def copies_of(corpus, folder):
    """A folder with ten links to each PDF."""
    for number, path in enumerate(sorted(corpus.rglob("*.pdf")) * 10):
        (folder / f"{number:05}.pdf").symlink_to(path)
    return folder
