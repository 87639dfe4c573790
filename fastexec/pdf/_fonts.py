"""Where fonts are looked for, and whether those places have changed."""

import os
import zlib
from collections.abc import Iterable, Iterator

MISSING_FONT = "text is blank where the font "
GUESSED_FONT = "letters are guessed for the font "

_EXTENSIONS = (".ttf", ".ttc", ".otf", ".otc")
_SYSTEM_FOLDERS = (
    "/usr/share/fonts",
    "/usr/share/X11/fonts/Type1",
    "/usr/share/X11/fonts/TTF",
    "/usr/local/share/fonts",
)


def lacks_a_font(warnings: Iterable[str]) -> bool:
    """Whether installing a font could cure one of these."""
    return any(warning.startswith((MISSING_FONT, GUESSED_FONT)) for warning in warnings)


def font_files(given: Iterable[str]) -> list[list[str]]:
    """Those of each folder, in the order in which the folders are searched."""
    data_home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    own = (os.path.join(data_home, "fonts"), os.path.expanduser("~/.fonts"))
    return [sorted(_files_below(top)) for top in (*given, *own, *_SYSTEM_FOLDERS)]


def digest_of_fonts(files: list[list[str]]) -> str:
    """Of the files' names only, so that machines with the same fonts agree."""
    names = sorted(os.path.basename(path) for paths in files for path in paths)
    return f"{zlib.crc32(os.fsencode('/'.join(names))):08x}"


def _files_below(top: str) -> Iterator[str]:
    seen = set()
    for folder, subfolders, names in os.walk(top, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # links may form a loop
            subfolders.clear()
        else:
            seen.add(real)
            yield from (f"{folder}/{name}" for name in names if name.lower().endswith(_EXTENSIONS))
