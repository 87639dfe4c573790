"""Which of a page's images are plain enough for us to draw, by what the object reader says."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from pikepdf import Stream

from fastexec.pdf._worker.drawing.pdfium import DisplayList, PlacedImage
from fastexec.pdf._worker.images.decoding import is_stencil, size_of
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.inventory import Inventory
from fastexec.pdf._worker.reading.objects import Obj
from fastexec.pdf._worker.reading.streams import filters_of

_FEWEST_PIXELS = 40_000  # decoded and drawn together; fewer do not repay our own work
_MOST_BYTES = 58_000_000  # decoded. Soon after this, PDFium changes its filter.
_PIXELS_PER_OBJECT = 20  # what it costs to hide an object from PDFium, for each of our images
_SHORTEST_SIDE = 4


class PlainImage(NamedTuple):
    placed: PlacedImage
    entries: Obj
    decoded: Mapping[object, bytearray]
    """The streams of the page's images and masks that have been decoded already."""


def may_have_plain_images(inventory: Inventory) -> bool:
    """Unless something on the page may make any image look other than its own pixels."""
    return (
        bool(inventory.images)
        and not (inventory.has_default_spaces or inventory.losses or inventory.hides_some)
        and not any(map(_has_transfer_function, inventory.states))
    )


def plain_images(objects_drawn: DisplayList, inventory: Inventory) -> list[PlainImage]:
    least = _FEWEST_PIXELS + _PIXELS_PER_OBJECT * objects_drawn.length
    large = [placed for placed in objects_drawn.images if _is_large(placed, least)]
    by_size = defaultdict(list)
    for entries in inventory.images if large else ():
        by_size[size_of(entries)].append(entries)
    found = ((placed, _entries_of(placed, by_size[placed.size], inventory)) for placed in large)
    return [
        PlainImage(placed, entries, inventory.samples)
        for placed, entries in found
        if entries is not None and _is_plain(entries, inventory)
    ]


def _is_large(placed: PlacedImage, least: int) -> bool:
    left, top, right, bottom = placed.visible
    is_thin = min(right - left, bottom - top) < _SHORTEST_SIDE
    return not is_thin and math.prod(placed.size) + (right - left) * (bottom - top) >= least


def _entries_of(placed: PlacedImage, of_its_size: list[Obj], inventory: Inventory) -> Obj:
    """PDFium does not say which object an image is, so its sizes have to."""
    if len(of_its_size) != 1 or inventory.has_inline_images:
        size = placed.stream_size()
        of_its_size = [image for image in of_its_size if len(image.get_raw_stream_buffer()) == size]
    return of_its_size[0] if len(of_its_size) == 1 else None


def _is_plain(image: Obj, inventory: Inventory) -> bool:
    if is_stencil(image):
        return not inventory.has_patterns and math.prod(size_of(image)) <= _MOST_BYTES
    mask = image.get("/SMask")
    is_gray = objects.name(image, "/ColorSpace") == "DeviceGray"
    return (
        "/ColorSpace" in image
        and "/Mask" not in image
        and "JPXDecode" not in filters_of(image)  # it may have alpha, and PDFium skips its detail
        and (mask is None or (isinstance(mask, Stream) and "/Matte" not in mask))
        and math.prod(size_of(image)) * (1 if is_gray else 3) <= _MOST_BYTES
    )


def _has_transfer_function(state: Obj) -> bool:
    return any(key in state and not objects.name(state, key) for key in ("/TR", "/TR2"))
