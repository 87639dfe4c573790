"""Drawing one small page, and saying what is on it."""

import numpy

SQUARE = "20 30 40 40 re f"
SQUARE_BOX = (20, 30, 60, 70)


def draw(renderer, data, number=1, **options):
    """At a pixel a point, with its text."""
    return renderer.submit_page(data, number, **{"dpi": 72, "text": True, **options}).result()


def color_at(page, x, y):
    """Here and below, coordinates are the PDF's own."""
    return numpy.asarray(page)[page.height - 1 - y, x].tolist()


def ink_box(page):
    """(left, bottom, right, top) of all that is not white, or None."""
    ys, xs = numpy.nonzero(numpy.asarray(page)[::-1].min(axis=2) < 250)
    return (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1) if len(xs) else None


def darkness(page):
    """How many black pixels its ink amounts to."""
    return (255 - numpy.asarray(page).mean(axis=2)).sum() / 255
