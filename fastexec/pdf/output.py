"""The output folder: one run at a time, and only whole files."""

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterable, Iterator

_FATAL = {errno.ENOSPC, errno.EDQUOT, errno.EROFS}


@contextlib.contextmanager
def claim_folder(folder: str) -> Iterator[None]:
    """Make the folder and hold it. Raise OSError if it is unusable or another run holds it."""
    os.makedirs(folder, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(errno.EBUSY, "another run is writing to it") from None
        except OSError:
            pass  # some network filesystems cannot lock a folder
        yield
    finally:
        os.close(descriptor)


def write_whole(path: str, pieces: Iterable[bytes]) -> None:
    """Write aside and then rename, so that a file under its final name is always whole."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    try:
        with open(_aside(path), "wb") as file:
            file.writelines(pieces)
        os.replace(_aside(path), path)
    except BaseException:
        discard_partial(path)
        raise


def discard_partial(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(_aside(path))


def dooms_every_write(error: OSError) -> bool:
    return error.errno in _FATAL


def _aside(path: str) -> str:
    # The same name on every run, so that a rerun takes over what a killed one left.
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.part")
