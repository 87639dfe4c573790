"""URLs, and requests to the storage behind them, through fsspec."""

import errno
import functools
import io
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import IO, Any

lazy import fsspec

import fastexec

PATIENCE = 60.0
"""For how many seconds a request is retried after passing errors."""

CONNECTIONS = 32

STOPS_THE_RUN = {errno.EKEYREJECTED, errno.ENODEV, errno.EHOSTDOWN}
"""Bad credentials, a missing bucket, and passing errors that have gone on too long."""

stop: ContextVar[fastexec.CancellationToken | None] = ContextVar("stop", default=None)
"""Cancels the requests that are made here, as the current task's token does."""

_OF_ONE_OBJECT = {None, "403", "AccessDenied", "InvalidObjectState"}  # S3's codes for a refusal
_S3 = ("s3://", "s3a://")
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.:-]*)://([^/]*)")
_LONGEST_PAUSE = 2.0
_BLOCK_SIZE = 8 << 20
_LASTING = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)
_PASSING = {None, errno.EIO, errno.EBUSY, errno.EAGAIN, errno.EREMOTEIO, errno.ETIMEDOUT}
_PASSING_NAMES = re.compile("Connect|Timeout|Payload|Incomplete|HTTPClient")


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
    if url.startswith(_S3):  # botocore allows ten connections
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
    if "?versionId=" in url:
        raise OSError(errno.EINVAL, "s3fs would take the end of its name for a version")
    give_up, pause = time.monotonic() + PATIENCE, 0.1
    tokens = filter(None, [fastexec.current_token(), stop.get()])
    token = fastexec.CancellationTokenSourceEx(*tokens).token
    while True:
        try:
            return _until_cancelled(lambda: send(filesystem_of(url)), token)
        except fastexec.OperationCancelled:
            raise
        except Exception as error:  # each protocol's library has errors of its own
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            if not _may_pass(error):
                raise _lasting(error, cause) from None
            if time.monotonic() > give_up:
                raise OSError(errno.EHOSTDOWN, cause) from None
        token.wait_for_cancellation(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


def explained(url: str, error: OSError) -> OSError:
    """S3 answers a request for an object's size with no reason, so ask for the bucket's listing."""
    if isinstance(error, PermissionError) and url.startswith(_S3):
        asked = {"Bucket": origin_of(url).partition("://")[2], "MaxKeys": 1}
        try:
            request(url, lambda s3: s3.call_s3("list_objects_v2", **asked))
        except OSError as reason:
            return reason if reason.errno in STOPS_THE_RUN else error
    return error


def _until_cancelled[Result](
    send: Callable[[], Result], token: fastexec.CancellationTokenEx
) -> Result:
    """fsspec cannot be interrupted, so it runs on a thread that nobody needs to wait for."""
    outcome, has_ended = Future[Result](), fastexec.Event()

    def run() -> None:
        try:
            outcome.set_result(send())
        except BaseException as error:
            outcome.set_exception(error)
        has_ended.set()

    token.throw_if_cancelled()
    threading.Thread(target=run, name="fastexec-request", daemon=True).start()
    with token.register(lambda _: has_ended.set()):
        has_ended.wait()
    if not outcome.done():
        token.throw_if_cancelled()
    return outcome.result()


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


def _answer_behind(error: Exception) -> tuple[int, str | None]:
    """S3's HTTP status and error code, or else 0 and None."""
    response = getattr(error.__cause__, "response", None)
    if not isinstance(response, dict):
        return 0, None
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return status, response.get("Error", {}).get("Code")


def _may_pass(error: Exception) -> bool:
    status, code = _answer_behind(error)
    if status:
        return status >= 500 or status in (408, 429) or code == "RequestTimeout"
    if isinstance(error, OSError) and not isinstance(error, _LASTING):
        return error.errno in _PASSING or isinstance(error, ConnectionError)
    return any(_PASSING_NAMES.search(kind.__name__) for kind in type(error).__mro__)


def _lasting(error: Exception, cause: str) -> OSError:
    _, code = _answer_behind(error)
    if "Credential" in type(error).__name__ or "Token" in (code or ""):
        return PermissionError(errno.EKEYREJECTED, f"access is refused ({cause})")
    if isinstance(error, PermissionError):
        number = errno.EACCES if code in _OF_ONE_OBJECT else errno.EKEYREJECTED
        return PermissionError(number, f"access is refused ({cause})")
    if code == "NoSuchBucket":
        return OSError(errno.ENODEV, cause)
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, cause if " " in cause else "it does not exist")
    return OSError(errno.EINVAL, cause)
