"""Bringing sources to a batch. Those that wait for storage are prepared ahead of their turn."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from fastexec import CancellationToken, Task
from fastexec.pdf._batch.plan import OpenDocument
from fastexec.pdf._storage.discovery import Found, NamedSource
from fastexec.pdf._storage.sinks import Sink
from fastexec.pdf._storage.sources import Identity, RemoteSource
from fastexec.pdf._storage.transfers import start_transfer
from fastexec.pdf.errors import OutputError, RenderError

_MOST_AHEAD = 16
_MOST_BYTES_AHEAD = 32 << 20


class Intake:
    def __init__(
        self,
        found: Iterator[Found],
        sink: Sink,
        examine: Callable[[Found], OpenDocument | None],
        wake: Callable[[object], object],
        token: CancellationToken,
    ) -> None:
        """`examine` gives a document if a worker is needed. `wake` is called when one is ready."""
        self._unseen = found
        self._sink = sink
        self._examine = examine
        self._wake = wake
        self._token = token
        self._found: deque[tuple[Found, Task[Identity] | None]] = deque()
        self._examined: deque[OpenDocument] = deque()

    @property
    def is_waiting(self) -> bool:
        """Whether a document's bytes are on their way."""
        return bool(self._examined)

    def put_first(self, found: Iterable[Found]) -> None:
        self._found.extendleft((each, None) for each in reversed(list(found)))

    def take(self) -> OpenDocument | None:
        """The next document that needs a worker, unless its bytes have yet to come."""
        while True:
            while self._may_examine_more() and (found := self._next_found()) is not None:
                if (document := self._examine(found)) is not None:
                    if (fetch := document.named.fetch) is not None:
                        document.fetching = start_transfer(
                            fetch, token=self._token, reply=self._wake
                        )
                    self._examined.append(document)
            if not self._examined:
                return None
            if (fetching := self._examined[0].fetching) is None:
                return self._examined.popleft()
            if not fetching.done():
                return None
            document = self._examined.popleft()
            try:
                document.source, document.fetching = fetching.result(), None
            except OutputError:
                raise
            except RenderError as error:
                self._examine(error)
            else:
                return document

    def _may_examine_more(self) -> bool:
        if not self._examined:
            return True
        if self._examined[-1].fetching is None or len(self._examined) >= _MOST_AHEAD:
            return False
        return sum(document.version.size for document in self._examined) < _MOST_BYTES_AHEAD

    def _next_found(self) -> Found | None:
        self._token.throw_if_cancelled()
        while self._may_find_more() and (found := next(self._unseen, None)) is not None:
            identifying = None
            if isinstance(found, NamedSource):
                self._sink.expect(found.place)
                if isinstance(found.source, RemoteSource) and found.source.version is None:
                    identifying = start_transfer(found.source.identify, token=self._token)
            self._found.append((found, identifying))
        if not self._found:
            return None
        found, identifying = self._found.popleft()
        if identifying is None or not isinstance(found, NamedSource):
            return found
        try:
            return found._replace(source=found.source.at(identifying.result().version))
        except RenderError as error:
            return error

    def _may_find_more(self) -> bool:
        if not self._found:
            return True
        if len(self._found) >= _MOST_AHEAD or not (self._sink.is_remote or self._found[-1][1]):
            return False
        held = (each for each, _ in self._found if isinstance(each, NamedSource) and each.fetch)
        return sum(getattr(each.source, "size", 0) for each in held) < _MOST_BYTES_AHEAD
