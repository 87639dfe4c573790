from typing import final

from fastexec import CancellationToken

@final
class Canvas:
    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...
    @property
    def address(self) -> int: ...
    def reset(self, width: int, height: int, *, transparent: bool) -> None: ...
    def flatten(self) -> None: ...
    def has_color(self) -> bool: ...
    def pack_rows(
        self, first: int, count: int, channels: int, target: memoryview, margin: int = 0
    ) -> None: ...

@final
class Axis:
    def __new__(cls, source: int, whole: tuple[int, int], visible: tuple[int, int]) -> Axis: ...

def paste(
    canvas: Canvas,
    pixels: bytes | memoryview,
    stride: int,
    pixel_size: int,
    columns: Axis,
    rows: Axis,
    transposed: bool,
) -> None: ...

@final
class Pause:
    def __new__(cls, token: CancellationToken) -> Pause: ...
    @property
    def address(self) -> int: ...
