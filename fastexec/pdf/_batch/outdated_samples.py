"""Taking pages out of tar shards once they have been claimed again.

Parts that run at once may rewrite the same shard, and object storage has no locks. So a rewrite
is entered only if it has read a known state whole, and each part looks again after its own.
"""

import contextlib
import shutil
import tarfile
from collections.abc import Iterator

from fastexec.pdf._batch.index import ManifestIndex, Tar
from fastexec.pdf._batch.manifest import Manifest
from fastexec.pdf._batch.replay import Replay
from fastexec.pdf._batch.tar_shards import NewTar
from fastexec.pdf._options.shards import Shard
from fastexec.pdf._storage.naming import key_of
from fastexec.pdf._storage.sinks import Sink, checksum_of
from fastexec.pdf.errors import OutputError

_MOST_ROUNDS = 20


def drop_outdated_samples(manifest: Manifest, shard: Shard) -> None:
    """Raises OutputError."""
    manifest.sync()
    for _ in range(_MOST_ROUNDS):
        if not (tars := list(_tars_to_rewrite(manifest.sink, shard))):
            return
        for tar in tars:
            _rewrite(manifest, tar)
    cause = "it is damaged, so its outdated pages cannot be taken out; remove it, and run again"
    raise OutputError(manifest.sink.locate(tars[0].path), None, cause)


def _tars_to_rewrite(sink: Sink, shard: Shard) -> Iterator[Tar]:
    # The sizes come first, since a state is in the manifest before its file is there.
    sink.forget_listings()
    sizes = {name: sink.size_of(name) for name in list(sink.names_in("")) if name.endswith(".tar")}
    sink.forget_listings()
    Replay(sink, (index := ManifestIndex()).add)
    for tar in index.tars.values():
        ours = {key for key, part in tar.outdated.items() if part.overlaps(shard)}
        if not ours or (size := sizes.get(tar.path)) is None:
            continue
        wanted = ours.union(
            *(state.dropped for state in tar.states)
        )  # we may have undone another's
        if not (states := tar.states_of(size)):  # it is damaged, so none of its pages count
            sink.remove(tar.path)
        elif not all(wanted <= state.dropped for state in states):
            checksum = sink.checksum_of(tar.path) if len(states) > 1 else None
            if not any(wanted <= each.dropped for each in states if each.checksum == checksum):
                yield tar


def _rewrite(manifest: Manifest, tar: Tar) -> None:
    """It does nothing if another part has replaced or removed the file meanwhile."""
    sink, dropped = manifest.sink, frozenset(tar.outdated)
    with contextlib.ExitStack() as stack:
        copy = stack.enter_context(sink.open_scratch_file())
        try:
            with sink.open_file(tar.path) as file:
                shutil.copyfileobj(file, copy)
        except FileNotFoundError:
            return
        except OSError as error:
            raise OutputError(
                sink.locate(tar.path), None, f"cannot copy it: {error.strerror}"
            ) from None
        size, _ = copy.tell(), copy.seek(0)
        checksum, _ = checksum_of(copy), copy.seek(0)
        if all(state.checksum != checksum for state in tar.states_of(size)):
            return
        stack.callback((new := NewTar(manifest, tar.path)).discard)
        for member in (old := stack.enter_context(tarfile.open(fileobj=copy, mode="r:"))):
            if key_of(member.name) not in dropped and (data := old.extractfile(member)):
                new.add(member.name, data.read())
        is_empty = new.written.size == 0
        new.end({"without": sorted(dropped)})
        if is_empty:
            manifest.sync()
            sink.remove(tar.path)
        else:
            new.commit()
