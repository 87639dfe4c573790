"""A page's annotations: which of them show, and by which appearance."""

from typing import NamedTuple

from pikepdf import Name, Stream

from fastexec.pdf._options import ImageOptions
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.layers import Layers
from fastexec.pdf._worker.reading.objects import Obj

_HIDDEN, _NO_VIEW = 2, 32


class Annotation(NamedTuple):
    entries: Obj
    subtype: str
    appearance: Obj
    """The stream that draws it, or None."""
    is_on_hidden_layer: bool


def annotations_of(page: Obj, layers: Layers, options: ImageOptions) -> list[Annotation]:
    """Those that PDFium would try to draw."""
    found = []
    for entries in objects.dictionaries(page, "/Annots"):
        subtype = objects.name(entries, "/Subtype")
        if subtype == "Popup" or (subtype == "Link" and "/AP" not in entries):
            continue
        is_wanted = options.forms if subtype == "Widget" else options.annotations
        if is_wanted and not objects.integer(entries, "/F") & (_HIDDEN | _NO_VIEW):
            is_hidden = not layers.shows(entries.get("/OC"))
            found.append(Annotation(entries, subtype, appearance_of(entries), is_hidden))
    return found


def has_states(entries: Obj) -> bool:
    """Then it is meant to be blank in any state that has no appearance."""
    return bool(_normal_appearance(entries).keys())


def sole_state(entries: Obj) -> str | None:
    """The only state that it has an appearance for, if it is no field and omits to name that."""
    normal = _normal_appearance(entries)
    if isinstance(normal, Stream) or len(normal.keys()) != 1 or "/AS" in entries:
        return None
    return None if objects.name(entries, "/Subtype") == "Widget" else next(iter(normal.keys()))


def appearance_of(entries: Obj) -> Obj:
    normal = _normal_appearance(entries)
    if not isinstance(normal, Stream):
        state = entries.get("/AS", objects.inherited(entries, "/V"))
        normal = normal.get(state if isinstance(state, Name) else sole_state(entries) or "/Off")
    return normal if isinstance(normal, Stream) else None


def _normal_appearance(entries: Obj) -> Obj:
    return objects.dictionary(objects.dictionary(entries, "/AP"), "/N")
