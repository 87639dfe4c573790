"""Finding a face by its name, or by a character that it must have."""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from fastexec.pdf._worker.fonts.faces import Description, Face, describe_faces
from fastexec.pdf._worker.fonts.fallbacks import Style, fallbacks

_ALIAS = re.compile(rb"FastexecFace(\d+)x")
# PDFium calls these by the names of the standard fonts, whatever the document calls them.
_STANDARD_FAMILIES = {"helvetica": "arial", "times": "timesnewroman", "courier": "couriernew"}
_STYLE_SUFFIX = re.compile(r"(ps)?(mt)?(regular|roman|bold|italic|oblique)*(mt)?$")
_NAME_ENCODINGS = ("utf-8", "gbk", "cp932", "cp950", "cp949", "latin-1")
_REGULAR_WEIGHT, _BOLD_WEIGHT = 400, 700


class _Installed(NamedTuple):
    face: Face
    description: Description
    folder_number: int


class FontCatalog:
    def __init__(self, files_by_folder: Sequence[Sequence[str]]) -> None:
        """The folders are in the order in which they are searched."""
        self._files_by_folder = files_by_folder
        self._numbered: list[Face] = []
        self.named = functools.cache(self._named)
        self.covering = functools.cache(self._covering)

    def alias_of(self, face: Face) -> str:
        """A font name that stands for exactly this face."""
        return f"FastexecFace{self.number_of(face)}x"

    def number_of(self, face: Face) -> int:
        if face not in self._numbered:
            self._numbered.append(face)
        return self._numbered.index(face)

    def numbered(self, number: int) -> Face:
        return self._numbered[number]

    def _named(self, name: bytes, is_bold: bool, is_italic: bool) -> Face | None:
        """The installed face that a document's font name means, if any."""
        if (alias := _ALIAS.match(name)) and int(alias[1]) < len(self._numbered):
            return self._numbered[int(alias[1])]
        name = re.sub(rb"^[A-Z]{6}\+", b"", name)  # the tag of a subset
        spellings = dict.fromkeys(_key(name.decode(code, "replace")) for code in _NAME_ENCODINGS)
        families = [_STYLE_SUFFIX.sub("", spelling, 1) for spelling in spellings]
        keys = [*spellings, *families, _STANDARD_FAMILIES.get(families[0])]
        weight = _BOLD_WEIGHT if is_bold else _REGULAR_WEIGHT

        def distance(found: _Installed) -> tuple[int, bool, int]:
            is_slant_wrong = found.description.is_italic != is_italic
            return found.folder_number, is_slant_wrong, abs(found.description.weight - weight)

        candidates = [found for key in keys for found in self._by_name.get(key or "", ())]
        return min(candidates, key=distance).face if candidates else None

    def _covering(self, character: str, style: Style) -> Face | None:
        """The first fallback that has it, or else the first installed face."""
        faces = itertools.chain(fallbacks(style), (found.face for found in self._installed))
        return next((face for face in faces if character in face.glyphs), None)

    @functools.cached_property
    def _installed(self) -> list[_Installed]:
        return [
            _Installed(Face(functools.partial(open, path, "rb"), found.index), found, number)  # type: ignore[arg-type]
            for number, files in enumerate(self._files_by_folder)
            for path in files
            for found in describe_faces(path)
        ]

    @functools.cached_property
    def _by_name(self) -> dict[str, list[_Installed]]:
        by_name: dict[str, list[_Installed]] = {}
        for found in self._installed:
            names = found.description.families | found.description.full_names
            for key in set(map(_key, names)) - {""}:
                by_name.setdefault(key, []).append(found)
        return by_name


def _key(name: str) -> str:
    return re.sub(r"[\s,_@-]", "", name).lower()
