from collections.abc import Callable, Sequence
from typing import Any, final

from _typeshed import ReadableBuffer

class ChannelBroken(BaseException): ...

@final
class Channel:
    def __init__(
        self,
        incoming: int,
        outgoing: int,
        watch: Callable[[], None] | None = None,
        watch_interval: float = 0,
    ) -> None: ...
    def send(self, parts: Sequence[ReadableBuffer]) -> None: ...
    def wait(self) -> None: ...
    def receive(self) -> Any: ...

def die_when_closed(descriptor: int) -> None: ...
