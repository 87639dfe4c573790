"""Putting a loaded page on the canvas."""

from collections.abc import Collection
from typing import NamedTuple

from fastexec import CancellationToken
from fastexec.pdf._options import ImageOptions
from fastexec.pdf._worker.drawing.pdfium import DisplayList, LoadedPage, Surface, View
from fastexec.pdf._worker.images.decoding import size_of
from fastexec.pdf._worker.images.painter import ImagePainter
from fastexec.pdf._worker.images.selection import may_have_plain_images, plain_images
from fastexec.pdf._worker.images.self_check import is_pdfium_as_expected
from fastexec.pdf._worker.pixels.raster import Canvas
from fastexec.pdf._worker.reading.inventory import Inventory
from fastexec.pdf._worker.reading.objects import is_dictionary
from fastexec.pdf._worker.reading.streams import filters_of
from fastexec.pdf.results import Geometry

_REDUCIBLE = {"DCTDecode", "JPXDecode"}
# PDFium misplaces a glyph that starts left of its bitmap, which would show as a seam between tiles.
# It draws type of over 50 pixels as paths, which it places well.
_WIDEST_GLYPH = 64
_LONGEST_SIDE = 16_000  # a bitmap of it takes a gigabyte of address space


class Scene(NamedTuple):
    """A page, and what the object reader has found on it, if it could read it."""

    page: LoadedPage
    inventory: Inventory | None
    annotation_types: Collection[str] | None


def paint(
    scene: Scene,
    geometry: Geometry,
    view: View,
    options: ImageOptions,
    images: ImagePainter,
    canvas: Canvas,
    token: CancellationToken,
) -> bool:
    """Return False if PDFium fails."""
    page, inventory, types = scene
    has_paper = options.color != "rgba"
    margin = min(geometry.region[0], _WIDEST_GLYPH)
    # Blend modes must not see the paper, so such pages get it afterwards.
    is_clear = not has_paper or page.has_transparency
    canvas.reset(margin + geometry.width, geometry.height, transparent=is_clear)
    surface = Surface(canvas, view.widened(margin), options.draft)
    # PDFium is slow to find that a page's hundred links have nothing to draw.
    annotations = options.annotations and (types is None or bool(types))
    has_fields = options.forms and (types is None or "Widget" in types)
    if has_fields:
        page.load_fields()
    elif annotations and not options.forms:
        page.hide_fields()
    objects, drawn = None, 0
    # For a region, PDFium keeps each image decoded for the next.
    if inventory and not options.exact and not options.region and may_have_plain_images(inventory):
        # PDFium draws what lies between our images, and any that we turn out not to manage.
        objects = DisplayList(page, surface)
        for image in plain_images(objects, inventory):
            if not is_pdfium_as_expected():
                break
            token.throw_if_cancelled()
            if drawn < image.placed.position:
                objects.show_only(drawn, image.placed.position)
                if not page.draw(surface, token, annotations=False):
                    return False
            drawn = image.placed.position + images.paint(image, canvas, is_draft=options.draft)
        objects.show_only(drawn, objects.length)
    if options.region and inventory and (side := _longest_reducible_side(inventory)):
        page.draw_through(surface, side, annotations=annotations)
    elif not page.draw(surface, token, annotations=annotations):
        return False
    if objects is not None:
        objects.show_only(0, objects.length)  # for reading the text
    if has_fields:
        page.draw_fields(surface, annotations=annotations)
    if margin:
        canvas.cut_left(margin)
    canvas.finish(flatten=has_paper)
    return True


def _longest_reducible_side(inventory: Inventory) -> int:
    """Of the images that PDFium can decode at a smaller size."""
    masks = (image.get("/SMask") for image in inventory.images)
    images = [*inventory.images, *filter(is_dictionary, masks)]
    sides = (max(size_of(image)) for image in images if _REDUCIBLE.intersection(filters_of(image)))
    return min(max(sides, default=0), _LONGEST_SIDE)
