"""The files in a source's folder: their names, and writing only whole ones."""

import contextlib
import errno
import os
import re
from collections.abc import Iterable

from fastexec import CancellationToken
from fastexec.pdf.options import EXTENSIONS

_FATAL = {errno.ENOSPC, errno.EDQUOT, errno.EROFS}
_PAGE = rf"page-\d{{4,}}\.(?:txt|{'|'.join(EXTENSIONS.values())})"
_PARTIAL = rf"\.{_PAGE}\.[0-9a-f]+\.part"


def image_name(page: int, format: str | None) -> str:
    assert format is not None
    return f"page-{page:04d}.{EXTENSIONS[format]}"


def text_name(page: int) -> str:
    return f"page-{page:04d}.txt"


def write_whole(path: str, pieces: Iterable[bytes | memoryview], token: CancellationToken) -> int:
    """Write aside and then rename, so that a file under its final name is always whole."""
    folder, name = os.path.split(path)
    # A name of its own, since a cluster may run the same step twice at once.
    aside = os.path.join(folder, f".{name}.{os.urandom(6).hex()}.part")
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    try:
        with open(aside, "xb") as file:
            size = sum(map(file.write, pieces))
        token.throw_if_cancelled()  # the folder may by now belong to another run
        os.replace(aside, path)
    except BaseException:
        remove(aside)
        raise
    return size


def pages_in(folder: str) -> list[str]:
    """The names in a folder that a run could write."""
    return _names_like(_PAGE, folder)


def discard_partials(folder: str) -> None:
    """Remove what killed workers left. No worker may be writing there."""
    for name in _names_like(_PARTIAL, folder):
        remove(os.path.join(folder, name))


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def dooms_every_write(error: OSError) -> bool:
    return error.errno in _FATAL


def _names_like(pattern: str, folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if re.fullmatch(pattern, name)]
    except OSError:  # if it is more than missing, the first write says so
        return []
