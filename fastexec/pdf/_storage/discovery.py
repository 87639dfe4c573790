"""Finding the PDFs among the inputs, as they are needed, and naming their output."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

from fastexec.pdf import _urls
from fastexec.pdf._options import OutputOptions
from fastexec.pdf._storage.listing import (
    archive_stem,
    check_access,
    is_pdf_name,
    list_folder,
    list_url,
)
from fastexec.pdf._storage.naming import Place, stays_inside
from fastexec.pdf._storage.sources import (
    EmbeddedSource,
    FileSource,
    RemoteSource,
    Source,
    Version,
    fetched_source,
)
from fastexec.pdf._storage.spilling import SpillingDict
from fastexec.pdf.errors import InvalidDocument, RenderError, StorageError
lazy from fastexec.pdf._storage.archives import Member, members_of

DEEPEST_PORTFOLIO = 3

# Listing runs ahead of the work, for the sake of the estimate, but must not hold up the first page.
_LISTED_AT_FIRST, _LISTED_WITH_EACH, _MOST_LISTED_AHEAD = 999, 20, 50_000


class NamedSource(NamedTuple):
    source: Source
    name: str
    """Its path below the root, without the extension."""
    place: Place
    fetch: Callable[[], Source] | None = None
    """If `source` can only be identified, this gives one that has the bytes. Raises RenderError."""
    depth: int = 0
    """How many portfolios it is in."""


class Searched(NamedTuple):
    """A folder or an archive has been read to its end, with nothing wrong."""

    path: str


type Found = NamedSource | Searched | RenderError


def choose_root(inputs: Sequence[str | Source], earlier_roots: Iterable[str]) -> str:
    """The first earlier root that holds all the inputs, or else their common parent.

    It is empty if they have none, as when some are local and some are URLs.
    """
    paths = [path for path in inputs if isinstance(path, str)] or [os.getcwd()]
    pairs = zip(min(paths), max(paths), strict=False)  # the rest begin as these two do
    common = "".join(char for char, _ in itertools.takewhile(lambda two: two[0] == two[1], pairs))
    is_shared = common in paths and _is_folder(common)
    if not (is_shared and all(_is_below(path, common) for path in paths)):
        common = common.rpartition("/")[0] or "/" * common.startswith("/")
        common = "" if common.endswith(":/") else common
    return next((root for root in earlier_roots if _is_below(common, root)), common)


def _is_below(path: str, folder: str) -> bool:
    return path == folder or not folder or path.startswith(folder.rstrip("/") + "/")


def _is_folder(path: str) -> bool:
    """A URL is taken for one by its name, which saves a request for each."""
    if _urls.is_url(path):
        return not is_pdf_name(path) and archive_stem(path) is None
    return os.path.isdir(path)


class Discovery:
    """Each PDF of this run's part once, in the order given, and an error for each unusable input.

    Iterating raises StorageError.
    """

    def __init__(self, inputs: Sequence[str | Source], root: str, options: OutputOptions) -> None:
        self._root = root
        self._options = options
        self._owners = SpillingDict[str, str]()  # the source that has each place
        self._checked_origins: set[str] = set()
        self._known = len(inputs)
        self._members = 0
        self._found = self._find(inputs)

    def __iter__(self) -> Iterator[Found]:
        return self._found

    def close(self) -> None:
        self._found.close()

    def estimate(self) -> int:
        """How many sources this part has, as far as is known."""
        return self._known // self._options.shard.parts + self._members

    def members_of(
        self, portfolio: NamedSource, files: Iterable[Sequence[str]]
    ) -> list[NamedSource | RenderError]:
        """From each one's attachment and file name. They are in their portfolio's part."""
        fetch = portfolio.fetch and functools.cache(portfolio.fetch)
        found: list[NamedSource | RenderError] = []
        for attachment, file_name in files:
            self._members += 1
            source = EmbeddedSource(
                f"{portfolio.source.name}/{file_name}", portfolio.source, attachment
            )
            name = f"{portfolio.name}/{_without_extension(file_name)}"
            named = NamedSource(
                source,
                name,
                Place.of(name, self._options, portfolio.depth + 1),
                fetch and functools.partial(_in_fetched_portfolio, source, fetch),
                portfolio.depth + 1,
            )
            if named.depth > DEEPEST_PORTFOLIO:
                cause = f"portfolios may be nested only {DEEPEST_PORTFOLIO} deep"
                found.append(InvalidDocument(source.name, None, cause))
            elif any(isinstance(each, NamedSource) and each.name == name for each in found[-1:]):
                found.append(_collision(source.name, source.name))
            else:
                found.append(self._reserve(named) or named)
        return found

    def _find(self, inputs: Sequence[str | Source]) -> Generator[Found]:
        for given in inputs:
            if not isinstance(given, str):
                yield from self._name_document(given)
                continue
            is_url = _urls.is_url(given)
            if is_url and _urls.origin_of(given) not in self._checked_origins:
                self._checked_origins.add(_urls.origin_of(given))
                check_access(given)
            if _is_folder(given):
                self._known -= 1
                yield from self._search_folder(given, list_url if is_url else list_folder)
            elif archive_stem(given) is not None:
                self._known -= 1
                yield from self._search_archive(given)
            else:  # if it cannot be read, opening it says why
                yield from self._name_file(RemoteSource(given) if is_url else FileSource(given))

    def _search_folder(
        self, folder: str, list_: Callable[[str], Iterator[Source | RenderError]]
    ) -> Iterator[Found]:
        listing = list_(folder)
        ahead = deque(itertools.islice(listing, _LISTED_AT_FIRST))
        self._known += len(ahead)
        if not ahead and _urls.is_url(folder) and _is_object(folder):
            yield from self._name_file(RemoteSource(folder))
            return
        if not ahead:
            yield from self._if_ours(
                InvalidDocument(folder, None, "the folder holds no .pdf files")
            )
            return
        if self._options.shard.holds(folder):
            yield Searched(folder)
        while ahead:
            found = ahead.popleft()
            yield from (
                self._if_ours(found) if isinstance(found, RenderError) else self._name_file(found)
            )
            if len(ahead) < _MOST_LISTED_AHEAD:
                ahead += (more := list(itertools.islice(listing, _LISTED_WITH_EACH)))
                self._known += len(more)

    def _search_archive(self, archive: str) -> Iterator[Found]:
        is_empty, repeated = True, None
        try:
            folder = archive_stem(self._below_root(archive))
            if self._take(f"/{archive}", archive) is not None:  # no place begins with "/"
                return
            for member in members_of(archive):
                is_empty = False
                self._known += 1
                if self._take(f"/{archive}/{member.path}", archive) is None:
                    yield from self._name_member(archive, str(folder), member)
                else:
                    repeated = member.path
            if repeated is not None:
                cause = f"it has several members named {repeated}, and only the first is drawn"
                raise InvalidDocument(archive, None, cause)
            if is_empty:
                raise InvalidDocument(archive, None, "the archive holds no .pdf files")
        except StorageError:
            raise
        except RenderError as error:
            yield from self._if_ours(error)
        else:
            if self._options.shard.holds(archive):
                yield Searched(archive)

    def _name_member(self, archive: str, folder: str, member: Member) -> Iterator[Found]:
        path, name = f"{archive}/{member.path}", f"{folder}/{_without_extension(member.path)}"
        if not self._options.shard.holds((place := Place.of(name, self._options)).folder):
            return
        try:
            version, read = member.load()
        except StorageError:
            raise
        except RenderError as error:
            yield error
            return
        fetch = functools.partial(_fetch, path, version, read)
        named = NamedSource(fetched_source(path, version), name, place, fetch)
        yield self._reserve(named, may_repeat=False) or named

    def _name_file(self, source: Source) -> Iterator[Found]:
        try:
            name = os.path.splitext(self._below_root(source.name))[0]
        except RenderError as error:
            yield from self._if_ours(error)
            return
        if not self._options.shard.holds((place := Place.of(name, self._options)).folder):
            return
        named = NamedSource(source, name, place)
        if (owner := self._take(place.folder, source.name)) is None:
            yield _escape(named) or named
        elif os.path.realpath(owner) != os.path.realpath(source.name):
            yield _collision(source.name, owner)

    def _name_document(self, source: Source) -> Iterator[Found]:
        """A Document's name is the last part of the one that it was given."""
        stem = os.path.splitext(os.path.basename(source.name))[0]
        if stem.strip(".") in ("", "<bytes>") or "\0" in stem:
            cause = "it needs a file name, as in Document(data, name)"
            yield from self._if_ours(RenderError(source.name, None, cause))
        elif self._options.shard.holds((place := Place.of(stem, self._options)).folder):
            named = NamedSource(source, stem, place)
            yield self._reserve(named, may_repeat=False) or named

    def _reserve(self, named: NamedSource, *, may_repeat: bool = True) -> RenderError | None:
        """A portfolio that changes during the run is listed again, so its members may repeat."""
        owner = self._take(named.place.folder, named.source.name)
        if owner is not None and not (may_repeat and owner == named.source.name):
            return _collision(named.source.name, owner)
        return _escape(named)

    def _take(self, place: str, source: str) -> str | None:
        """Return the source that has it already, if one has."""
        if (owner := self._owners.get(place)) is None:
            self._owners[place] = source
        return owner

    def _below_root(self, path: str) -> str:
        if not self._root:
            return path.partition("://")[2] if _urls.is_url(path) else path.lstrip("/")
        if path == self._root and _urls.is_url(path):  # an object that was taken for a folder
            return path.rpartition("/")[2]
        if not _is_below(path, self._root):
            raise RenderError(path, None, f"it is not below the root, {self._root}")
        return path[len(self._root.rstrip("/")) + 1 :]

    def _if_ours(self, error: RenderError) -> Iterator[RenderError]:
        if self._options.shard.holds(error.source):
            yield error


def _escape(named: NamedSource) -> RenderError | None:
    if stays_inside(named.name):
        return None
    return RenderError(named.source.name, None, "its name is no plain path below the output folder")


def _collision(source: str, owner: str) -> RenderError:
    owner = "an earlier one of that name" if owner == source else owner
    return RenderError(source, None, f"its pages would replace those of {owner}")


def _without_extension(path: str) -> str:
    return os.path.splitext(path)[0] if is_pdf_name(path) else path


def _is_object(url: str) -> bool:
    return bool(_urls.request(url, lambda store: store.isfile(url)))


def _fetch(name: str, version: Version, read: Callable[[], bytes]) -> Source:
    return fetched_source(name, version, read())


def _in_fetched_portfolio(member: EmbeddedSource, fetch: Callable[[], Source]) -> Source:
    return member._replace(portfolio=fetch())


def with_fetch(named: NamedSource, version: Version) -> NamedSource:
    """A source behind a URL, to be downloaded here and not by each worker."""
    source = named.source
    assert isinstance(source, RemoteSource)
    return named._replace(fetch=functools.partial(_fetch, source.name, version, source.read))
