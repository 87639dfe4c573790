"""The PDFs in a zip or tar file, read where they lie."""

import contextlib
import functools
import lzma
import os
import re
import tarfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from typing import IO, NamedTuple, Self

from fastexec.pdf import _urls
from fastexec.pdf._storage.listing import archive_stem, is_pdf_name
from fastexec.pdf._storage.sources import LARGEST_MEMBER, TOO_LARGE, Version, read_failure
from fastexec.pdf.errors import InvalidDocument, RenderError

MOST_MEMBERS = 1_000_000

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstd.ZstdError)
_ERRORS = (*_DAMAGE, EOFError, OSError, ValueError, NotImplementedError, RuntimeError)
_NESTED = "an archive inside an archive is not opened"
_GAP = "some of its members cannot be found"
_ZIP_ENTRY = b"PK\1\2"
_LONG_HEADERS = (b"L", b"K", b"x", b"g", b"X")  # a tar's long names and extended headers
_LARGEST_HEADER = 1 << 20
_ENCRYPTED, _UTF_8 = 0x1, 0x800  # a zip member's flags
_RESOURCE_FORK = re.compile(r"(^|/)(__MACOSX/|\._[^/]*$)")


class Member(NamedTuple):
    path: str
    load: Callable[[], tuple[Version, Callable[[], bytes]]]
    """Gives its version, and a way to read it at any time. Call it before taking the next member.

    Both raise RenderError.
    """


def members_of(archive: str) -> Iterator[Member]:
    """Raises RenderError, after the members that could be found."""
    with _as_render_errors(archive):
        if not _urls.is_url(archive) and os.path.exists(archive) and not os.path.isfile(archive):
            raise InvalidDocument(archive, None, "it is not a regular file")
        file = _urls.open_file(archive) if _urls.is_url(archive) else open(archive, "rb")  # noqa: SIM115
        yield from (_zip_members if archive.lower().endswith(".zip") else _tar_members)(
            archive, file
        )


def _is_wanted(path: str) -> bool:
    return (is_pdf_name(path) or archive_stem(path) is not None) and not _RESOURCE_FORK.search(path)


def _check(name: str, size: int) -> None:
    if size > LARGEST_MEMBER or not is_pdf_name(name):
        raise InvalidDocument(name, None, TOO_LARGE if is_pdf_name(name) else _NESTED)


def _too_many(archive: str) -> RenderError:
    return InvalidDocument(archive, None, f"it has more than the limit of {MOST_MEMBERS:,} members")


@contextlib.contextmanager
def _as_render_errors(name: str) -> Iterator[None]:
    try:
        yield
    except _ERRORS as error:
        for each in (error, error.__context__ if _urls.is_url(name) else None):  # zipfile hides it
            if isinstance(each, OSError) and each.strerror:
                raise read_failure(name, each) from None
        cause = str(error).splitlines()[0].rstrip(":") if str(error) else "it ends early"
        cause += ", so any of its pages may be wrong" * cause.startswith("CRC check failed")
        raise InvalidDocument(
            name, None, f"the archive is damaged or unsupported: {cause}"
        ) from None


def _plain(path: str) -> str:
    """Without what unpacking drops too: a leading slash, and parts that say nothing."""
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def _zip_members(archive: str, file: IO[bytes]) -> Iterator[Member]:
    with contextlib.ExitStack() as unless_opened:
        opened = zipfile.ZipFile(unless_opened.enter_context(file))
        weakref.finalize(opened, unless_opened.pop_all().close)  # once the last member is read
    if len(opened.infolist()) > MOST_MEMBERS:
        raise _too_many(archive)

    def load(name: str, info: zipfile.ZipInfo) -> tuple[Version, Callable[[], bytes]]:
        _check(name, info.file_size)
        if info.flag_bits & _ENCRYPTED:
            raise InvalidDocument(name, None, "the archive has encrypted it; unpack it first")
        return Version(info.file_size, info.CRC), functools.partial(read, name, info)

    def read(name: str, info: zipfile.ZipInfo) -> bytes:
        with _as_render_errors(name), opened.open(info) as member:
            return member.read(info.file_size + 1)  # unbounded, it would inflate all that is there

    for info in opened.infolist():
        if not info.is_dir() and _is_wanted(path := _plain(_path_of(info).replace("\\", "/"))):
            yield Member(path, functools.partial(load, f"{archive}/{path}", info))
    # A damaged length makes zipfile take the entries that follow for a part of one.
    texts = (
        info.comment + info.extra + os.fsencode(info.orig_filename) for info in opened.infolist()
    )
    if any(_ZIP_ENTRY in text for text in texts):
        raise InvalidDocument(archive, None, f"the archive is damaged: {_GAP}")


def _path_of(info: zipfile.ZipInfo) -> str:
    """The zip tools of macOS and Linux write UTF-8 without saying so."""
    if not info.flag_bits & _UTF_8:
        with contextlib.suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename


def _tar_members(archive: str, file: IO[bytes]) -> Iterator[Member]:
    """In one pass, since a compressed file can only be read from its start."""
    blocks, has_end, has_gap = 0, False, False

    class Header(tarfile.TarInfo):
        """tarfile passes over a damaged header, or a missing end, in silence."""

        @property
        def size(self) -> int:
            """tarfile reads a long header whole, as soon as it knows this."""
            if self.type in _LONG_HEADERS and self._size > _LARGEST_HEADER:
                raise InvalidDocument(archive, None, "it has a header of more than 1 MiB")
            return self._size

        @size.setter
        def size(self, size: int) -> None:
            self._size = size

        @classmethod
        def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
            nonlocal blocks, has_end, has_gap
            if (blocks := blocks + 1) > MOST_MEMBERS:
                raise _too_many(archive)
            try:
                header = super().fromtarfile(tar)
            except tarfile.HeaderError as error:
                has_end |= isinstance(error, tarfile.EOFHeaderError)  # type: ignore[attr-defined]
                has_gap |= isinstance(error, tarfile.InvalidHeaderError)  # type: ignore[attr-defined]
                raise
            has_end = False
            return header

    def load(name: str, info: tarfile.TarInfo) -> tuple[Version, Callable[[], bytes]]:
        _check(name, info.size)
        if not info.isreg() or (member := tar.extractfile(info)) is None:
            raise InvalidDocument(name, None, "it is a link or a device, and not a file")
        with _as_render_errors(name), member:
            data = member.read()
        return Version(len(data), zlib.crc32(data)), lambda: data

    with file:
        tar = tarfile.open(fileobj=file, tarinfo=Header, stream=True)  # type: ignore[call-overload]  # noqa: SIM115
        tar.ignore_zeros, has_gap = True, False  # only now, as opening tries each compression
        while (info := tar.next()) is not None:
            if not info.isdir() and _is_wanted(path := _plain(info.name)):
                yield Member(path, functools.partial(load, f"{archive}/{path}", info))
    if has_gap or not has_end:
        cause = _GAP if has_gap else "it is cut short"
        raise InvalidDocument(archive, None, f"the archive is damaged: {cause}")
