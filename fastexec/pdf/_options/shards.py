"""Splitting a job into parts that need no coordination."""

import operator
import os
import re
import zlib
from typing import Any, NamedTuple

_HASHES = 1 << 32
_MIXER = 0x9E3779B1  # similar names have CRCs that differ in few of their high bits


class Shard(NamedTuple):
    """One part of a job: the names whose hashes lie in one span."""

    part: int = 0
    parts: int = 1

    @classmethod
    def of(cls, value: Any) -> Shard:
        """From a pair of numbers, or text such as `0/8`."""
        if isinstance(value, str):
            if not (match := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", value)):
                raise ValueError(f"{value!r} is not a part and a number of parts, such as 0/8")
            value = map(int, match.groups())
        part, parts = map(operator.index, value)
        if not 0 <= part < parts <= _HASHES:
            raise ValueError(f"there is no part {part} of {parts}: they are counted from 0")
        return cls(part, parts)

    @property
    def span(self) -> range:
        return range(_HASHES * self.part // self.parts, _HASHES * (self.part + 1) // self.parts)

    def holds(self, name: str) -> bool:
        return self.parts == 1 or zlib.crc32(os.fsencode(name)) * _MIXER % _HASHES in self.span

    def overlaps(self, other: Shard) -> bool:
        return self.span.start < other.span.stop and other.span.start < self.span.stop

    def __str__(self) -> str:
        return f"{self.part}/{self.parts}"
