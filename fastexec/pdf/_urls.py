"""URLs, and requests to the storage behind them, through fsspec."""

import errno
import functools
import io
import re
import time
from collections.abc import Callable
from typing import IO, Any

lazy import fsspec

import fastexec

PATIENCE = 60.0
"""For how many seconds a request is retried after passing errors."""

CONNECTIONS = 32

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.:-]*)://([^/]*)")
_LONGEST_PAUSE = 2.0
_BLOCK_SIZE = 8 << 20
_LASTING = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)
_PASSING = {None, errno.EIO, errno.EBUSY, errno.EAGAIN, errno.EREMOTEIO, errno.ETIMEDOUT}
_PASSING_NAMES = re.compile("Connect|Timeout|Payload|Incomplete|HTTPClient")


class Unreachable(OSError):
    """The storage has given only passing errors for too long."""


def is_url(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def origin_of(url: str) -> str:
    """Its protocol, and its bucket or host."""
    match = _URL.match(url)
    assert match is not None
    return match[0]


def check(url: str) -> str:
    """Raises ValueError, with a message that shows no credentials."""
    protocol, _, host = origin_of(url).partition("://")
    if ":" in host.rpartition("@")[0] or (protocol.startswith("http") and "?" in url):
        raise ValueError(
            f"a {protocol} URL with a password or a query is refused, since URLs are recorded; "
            "give credentials in fsspec's configuration"
        )
    _require(protocol)
    return url if url.endswith("://") else url.rstrip("/")


@functools.cache
def _require(protocol: str) -> None:
    try:
        fsspec.get_filesystem_class(protocol)
    except ImportError as error:
        raise ValueError(
            f"{protocol}:// needs the cloud extra ({error}): in fastexec's source folder, run "
            "pip install '.[cloud]'"
        ) from None


def filesystem_of(url: str) -> Any:
    """fsspec keeps one for each process and set of options."""
    options: dict[str, object] = {"use_listings_cache": False}  # other runs write there too
    if url.startswith(("s3://", "s3a://")):  # botocore allows ten connections
        configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        options["config_kwargs"] = {"max_pool_connections": CONNECTIONS, **configured}
    return fsspec.url_to_fs(origin_of(url), **options)[0]


def path_in_filesystem(url: str) -> str:
    """As its listings would give it."""
    return str(fsspec.url_to_fs(url)[1])


def request[Result](url: str, send: Callable[[Any], Result]) -> Result:
    """Call `send` with the URL's filesystem, and again after a passing error.

    Raises an OSError whose `strerror` is the cause, or OperationCancelled.
    """
    give_up, pause = time.monotonic() + PATIENCE, 0.1
    while True:
        try:
            return send(filesystem_of(url))
        except fastexec.OperationCancelled:
            raise
        except Exception as error:  # each protocol's library has errors of its own
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            if not _may_pass(error):
                raise _lasting(error, cause) from None
            if time.monotonic() > give_up:
                raise Unreachable(errno.EIO, cause) from None
        token = fastexec.current_token()
        token.wait_for_cancellation(pause)
        token.throw_if_cancelled()
        pause = min(2 * pause, _LONGEST_PAUSE)


class _RemoteFile(io.RawIOBase):
    """Each read is a request of its own, so that a passing error loses nothing."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._size: int = request(url, lambda store: store.size(url))
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._position + len(buffer), self._size)
        if start >= end:
            return 0
        data = request(self._url, lambda store: store.cat_file(self._url, start=start, end=end))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def open_file(url: str) -> IO[bytes]:
    """To read. It raises as request() does."""
    return io.BufferedReader(_RemoteFile(url), _BLOCK_SIZE)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, OSError) and not isinstance(error, _LASTING):
        return error.errno in _PASSING or isinstance(error, ConnectionError)
    return any(_PASSING_NAMES.search(kind.__name__) for kind in type(error).__mro__)


def _lasting(error: Exception, cause: str) -> OSError:
    if isinstance(error, PermissionError) or "Credential" in type(error).__name__:
        return PermissionError(errno.EACCES, f"access is refused ({cause})")
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, cause if " " in cause else "it does not exist")
    return OSError(getattr(error, "errno", None) or errno.EINVAL, cause)
