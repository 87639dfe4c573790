"""What one page draws with, through all its forms and patterns, and what of that is damaged."""

import functools
import warnings
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import pikepdf
from pikepdf import Stream

from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.layers import Layers
from fastexec.pdf._worker.reading.objects import Obj
from fastexec.pdf._worker.reading.scanning import find_uses, may_have_inline_image
from fastexec.pdf._worker.reading.streams import find_image_damage, read_content

_CATEGORIES = {
    b"Do": "/XObject",
    b"Tf": "/Font",
    b"gs": "/ExtGState",
    b"sh": "/Shading",
    b"cs": "/ColorSpace",
    b"CS": "/ColorSpace",
    b"scn": "/Pattern",
    b"SCN": "/Pattern",
    b"BDC": "/Properties",
}
_WHAT_IS_MISSING = {"/XObject": "the image or drawing", "/Font": "the font"}
_DEFAULT_SPACES = ("/DefaultGray", "/DefaultRGB", "/DefaultCMYK")
_DEEPEST_COLOR_SPACE = 4
_MOST_PIXELS_KEPT = 12_000_000


class Content(NamedTuple):
    """A page, or a stream that draws: a form, a pattern, an appearance or a glyph."""

    owner: Obj
    resources: Obj
    page_resources: Obj
    is_in_page: bool = True
    """Whether it is the page or one of its forms, whose objects PDFium lists."""

    def apart(self) -> Content:
        return self._replace(is_in_page=False)

    def owner_of(self, category: str) -> Obj:
        """As in PDFium, a form that has no resources of this kind uses the page's."""
        return self.resources if category in self.resources else self.page_resources

    def resource(self, category: str, name: Obj) -> Obj:
        listed = objects.dictionary(self.owner_of(category), category)
        return listed.get(name) if isinstance(name, pikepdf.Name) else None

    def parse(self, operators: str = "") -> list[Obj]:
        """Its instructions, as far as they can be read."""
        with warnings.catch_warnings(action="ignore"), pikepdf.new() as scratch:
            data = b"\n".join(read_content(stream)[0] for stream in self.streams())
            return pikepdf.parse_content_stream(Stream(scratch, data), operators)

    def streams(self) -> list[Obj]:
        if isinstance(self.owner, Stream):
            return [self.owner]
        parts = objects.as_list(self.owner.get("/Contents"))
        return [part for part in parts if isinstance(part, Stream)]


class _Scan(NamedTuple):
    uses: list[tuple[bytes, bytes]]
    damage: str | None
    may_have_inline_image: bool


class StreamCache:
    """What has been found in one document's streams, since its pages share many."""

    def __init__(self, *, checks_images: bool = True) -> None:
        self.checks_images = checks_images
        self.uses: dict[object, _Scan] = {}
        self.image_damage: dict[object, str | None] = {}


class Inventory:
    def __init__(
        self, page: Obj, appearances: Iterable[Obj], layers: Layers, cache: StreamCache
    ) -> None:
        self._layers = layers
        self._cache = cache
        resources = objects.inherited(page, "/Resources")
        self.resources = resources if objects.is_dictionary(resources) else pikepdf.Dictionary()
        self.contents: list[Content] = []  # each comes after one that uses it
        self.fonts: list[tuple[Obj, Content]] = []
        self.images: list[Obj] = []
        self.samples: dict[object, bytearray] = {}  # of the images that were decoded to check them
        self._pixels_kept = 0
        self.states: list[Obj] = []
        self.calibrated_grays: list[Obj] = []
        self.layer_markers: list[Obj] = []
        self.xobject_names: set[bytes] = set()
        self.has_default_spaces = self.has_patterns = self.has_inline_images = False
        self.losses: dict[str, None] = {}  # an ordered set of sentences
        self._seen: set[object] = set()
        self._waiting = deque([Content(page, self.resources, self.resources)])
        for appearance in appearances:
            self._add_content(appearance, self._waiting[0].apart())
        if _lacks_content(page):
            self.losses["part of the page's content is missing from the file"] = None
        while self._waiting:
            self._read(self._waiting.popleft())
        self.hides_some = not all(map(layers.shows, self.layer_markers))

    def _add_content(self, stream: Obj, user: Content, resources: Obj = None) -> None:
        if isinstance(stream, Stream) and self._is_new(stream):
            own = stream.get("/Resources", resources)
            inner = own if objects.is_dictionary(own) else user.resources
            self._waiting.append(user._replace(owner=stream, resources=inner))

    def _is_new(self, stream: Obj) -> bool:
        is_new = stream.objgen not in self._seen
        self._seen.add(stream.objgen)
        return is_new

    def _read(self, content: Content) -> None:
        self.contents.append(content)
        spaces = objects.dictionary(content.owner_of("/ColorSpace"), "/ColorSpace")
        self.has_default_spaces |= not spaces.keys().isdisjoint(_DEFAULT_SPACES)
        for name, operator in self._uses_in(content):
            category = _CATEGORIES[operator]
            resource = content.resource(category, parse_name(name))
            if resource is None:
                self._note_missing(content, category, name, operator)
            elif category == "/ColorSpace":
                self._add_color_space(resource)
            elif objects.is_dictionary(resource):
                self._add_resource(category, name, resource, content)

    def _uses_in(self, content: Content) -> list[tuple[bytes, bytes]]:
        streams = content.streams()
        key = tuple(stream.objgen for stream in streams)
        if (found := self._cache.uses.get(key)) is None:
            parts = [read_content(stream) for stream in streams]
            data = b"\n".join(data for data, _ in parts)
            damage = next((damage for _, damage in parts if damage), None)
            uses = [(name, op) for name, word in find_uses(data) if (op := _operator_in(word))]
            found = _Scan(list(dict.fromkeys(uses)), damage, may_have_inline_image(data))
            if isinstance(content.owner, Stream):  # a page's own content is seldom read twice
                self._cache.uses[key] = found
        if found.damage is not None:
            self.losses[f"part of the page's content {found.damage}"] = None
        if found.may_have_inline_image:  # which names its colour space with no operator
            self.has_inline_images = True
            for _, space in objects.dictionary(
                content.owner_of("/ColorSpace"), "/ColorSpace"
            ).items():
                self._add_color_space(space)
        return found.uses

    def _add_resource(self, category: str, name: bytes, resource: Obj, content: Content) -> None:
        match category:
            case "/Font":
                self._add_font(resource, content)
            case "/XObject":
                self._add_xobject(name, resource, content)
            case "/ExtGState":
                self.states.append(resource)
                self._add_content(objects.dictionary(resource, "/SMask").get("/G"), content.apart())
                for font in objects.dictionaries(resource, "/Font"):
                    self._add_font(font, content)
            case "/Pattern":
                self.has_patterns = True
                self._add_content(resource, content.apart())
                self._add_color_space(objects.dictionary(resource, "/Shading").get("/ColorSpace"))
            case "/Shading":
                self._add_color_space(resource.get("/ColorSpace"))
            case "/Properties" if objects.name(resource, "/Type") in ("OCG", "OCMD"):
                self.layer_markers.append(resource)

    def _add_font(self, font: Obj, content: Content) -> None:
        self.fonts.append((font, content))
        if "/CharProcs" in font and objects.dictionary(font, "/Resources").keys() - {"/ProcSet"}:
            for _, glyph in objects.dictionary(font, "/CharProcs").items():
                self._add_content(glyph, content.apart(), font.get("/Resources"))

    def _add_xobject(self, name: bytes, xobject: Obj, content: Content) -> None:
        self.xobject_names.add(name)
        if objects.is_dictionary(marker := xobject.get("/OC")):
            self.layer_markers.append(marker)
        if objects.name(xobject, "/Subtype") != "Image":
            self._add_content(xobject, content)
        elif isinstance(xobject, Stream) and self._is_new(xobject):
            self.images.append(xobject)
            self._add_color_space(xobject.get("/ColorSpace"))
            if self._layers.shows(marker) and (damage := self._damage_of(xobject)):
                self.losses[f"the image {_shown(name)} {damage}"] = None

    def _damage_of(self, image: Obj) -> str | None:
        if self._cache.checks_images and image.objgen not in self._cache.image_damage:
            mask = image.get("/SMask", image.get("/Mask"))
            damage = self._check(image)
            if damage is None and isinstance(mask, Stream) and (damage := self._check(mask)):
                damage = f"has a mask that {damage}"
            self._cache.image_damage[image.objgen] = damage
        return self._cache.image_damage.get(image.objgen)

    def _check(self, image: Obj) -> str | None:
        pixels = objects.integer(image, "/Width") * objects.integer(image, "/Height")
        samples = bytearray() if self._pixels_kept + pixels <= _MOST_PIXELS_KEPT else None
        damage = find_image_damage(image, samples)
        if samples:
            self.samples[image.objgen] = samples
            self._pixels_kept += pixels
        return damage

    def _add_color_space(self, space: Obj, depth: int = 0) -> None:
        if isinstance(space, pikepdf.Array) and len(space) > 1 and depth < _DEEPEST_COLOR_SPACE:
            if objects.as_name(space[0]) == "CalGray" and objects.is_dictionary(space[1]):
                self.calibrated_grays.append(space)
            for base in objects.as_list(space)[1:3]:  # of a palette, a pattern or a spot colour
                self._add_color_space(base, depth + 1)

    def _note_missing(self, content: Content, category: str, name: bytes, operator: bytes) -> None:
        # Appearances often name a standard font without defining it, and are drawn well enough.
        if category not in _WHAT_IS_MISSING or (category == "/Font" and not content.is_in_page):
            return
        uses = content.parse(operator.decode())
        if any(use.operands and use.operands[0] == parse_name(name) for use in uses):
            self.losses[f"{_WHAT_IS_MISSING[category]} {_shown(name)} is missing from the file"] = (
                None
            )


def _operator_in(word: bytes) -> bytes | None:
    """Careless writers run it into the next one."""
    return word if word in _CATEGORIES else word[:2] if word[:2] in _CATEGORIES else None


def _lacks_content(page: Obj) -> bool:
    contents = page.get("/Contents")
    if contents is None:  # qpdf lists a reference to a lost object only here
        return any(key == "/Contents" for key, _ in page.items())
    return isinstance(contents, pikepdf.Array) and any(
        part is None for part in objects.as_list(contents)
    )


@functools.lru_cache(4096)
def parse_name(name: bytes) -> Obj:
    try:
        return pikepdf.Object.parse(name)
    except pikepdf.PdfError:  # it is not a name after all, and so is in no dictionary
        return None


def _shown(name: bytes) -> str:
    return name[1:].decode("ascii", "backslashreplace")
