"""Where fonts are looked for, and whether those places have changed."""

import os
import zlib
from collections.abc import Iterable

MISSING_FONT = "text is blank where the font "
"""How the warning begins that installing a font can cure."""

_SYSTEM_FOLDERS = (  # PDFium's own list, which any other replaces
    "/usr/share/fonts",
    "/usr/share/X11/fonts/Type1",
    "/usr/share/X11/fonts/TTF",
    "/usr/local/share/fonts",
)


def font_folders(given: Iterable[str]) -> tuple[str, ...]:
    """In the order in which they are searched."""
    data_home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    own = (os.path.join(data_home, "fonts"), os.path.expanduser("~/.fonts"))
    return (*given, *own, *_SYSTEM_FOLDERS)


def digest_of_fonts(given: Iterable[str]) -> str:
    """Of the files' names only, so that machines with the same fonts agree."""
    names = sorted(
        name for top in font_folders(given) for _, _, names in os.walk(top) for name in names
    )
    return f"{zlib.crc32(os.fsencode('/'.join(names))):08x}"


def have_fonts_changed_since(time: float, given: Iterable[str]) -> bool:
    """For pages of a version 1 manifest, which has no digests."""
    folders = (folder for top in font_folders(given) for folder, _, _ in os.walk(top))
    return any(os.stat(folder).st_ctime > time for folder in folders)
