"""The PDFs below a folder or a URL, as they are found."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

from fastexec.pdf import _urls
from fastexec.pdf._storage.sources import FileSource, RemoteSource
from fastexec.pdf.errors import InvalidDocument, RenderError, StorageError

_ARCHIVE = re.compile(r"\.(zip|tar(\.(gz|bz2|xz|zst))?|tgz|tbz2|txz|tzst)$", re.IGNORECASE)


def is_pdf_name(name: str) -> bool:
    return name[-4:].lower() == ".pdf"


def archive_stem(name: str) -> str | None:
    """The name without its extensions, if those are an archive's."""
    return name[: match.start()] if (match := _ARCHIVE.search(name)) else None


def list_folder(path: str) -> Iterator[FileSource | RenderError]:
    """A folder's files come before its subfolders', and each in the order of their names."""
    waiting = [path]
    while waiting:
        folder, names, subfolders = waiting.pop(), [], []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        subfolders.append(entry.path)
                    elif is_pdf_name(entry.name) and not _leads_to_folder(entry):
                        names.append(entry.name)
        except OSError as error:
            yield InvalidDocument(folder, None, f"cannot be listed: {error.strerror}")
        names.sort(reverse=True)
        while names:
            yield FileSource(os.path.join(folder, names.pop()))
        waiting += sorted(subfolders, reverse=True)


def _leads_to_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and os.path.isdir(entry.path)


def list_url(url: str) -> Iterator[RemoteSource]:
    """Raises StorageError."""
    with _stopping_on_errors(url):
        is_s3 = hasattr(_urls.filesystem_of(url), "call_s3")
        for path, info in (_list_s3 if is_s3 else _list_any)(url):
            if is_pdf_name(path):
                yield RemoteSource.described_by(f"{url}/{path}", info)


def check_access(url: str) -> None:
    """Raises StorageError if the fault is not just that one object's."""
    with _stopping_on_errors(url):
        try:
            _urls.request(url, lambda store: store.info(url))
        except FileNotFoundError:
            if hasattr(_urls.filesystem_of(url), "call_s3"):  # the bucket may be what is missing
                next(_list_s3(url), None)


@contextlib.contextmanager
def _stopping_on_errors(url: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(url, None, f"it cannot be read: {error.strerror}") from None


def _list_s3(url: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """A page at a time, since s3fs's own listings return only when they hold every key."""
    bucket, _, prefix = f"{url.partition('://')[2]}/".partition("/")
    asked = {"Bucket": bucket, "Prefix": prefix}
    while True:
        page = _urls.request(url, lambda s3: s3.call_s3("list_objects_v2", **s3.req_kw, **asked))
        for info in page.get("Contents", ()):
            yield info["Key"].removeprefix(prefix), info | {"size": info["Size"]}
        if not page.get("IsTruncated"):
            return
        asked["ContinuationToken"] = page["NextContinuationToken"]


def _list_any(url: str) -> Iterator[tuple[str, dict[str, Any]]]:
    found = _urls.request(url, lambda store: store.find(url, detail=True))
    prefix = f"{_urls.path_in_filesystem(url)}/"
    return ((path.removeprefix(prefix), info) for path, info in sorted(found.items()))
