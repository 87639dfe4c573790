"""Which source has taken each place in the output, in bounded memory."""

import os
lazy import sqlite3

_MOST_IN_MEMORY = 20_000


class Owners:
    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._later: sqlite3.Connection | None = None

    def take(self, place: str, source: str) -> str | None:
        """Return the source that has it already, if one has."""
        if (owner := self._first.get(place)) is not None:
            return owner
        if len(self._first) < _MOST_IN_MEMORY:
            self._first[place] = source
            return None
        if self._later is None:
            self._later = sqlite3.connect("")  # a temporary file that has no name
            self._later.execute("create table owners (place primary key, source) without rowid")
        row = os.fsencode(place), os.fsencode(source)
        if self._later.execute("insert or ignore into owners values (?, ?)", row).rowcount:
            return None
        [[owner]] = self._later.execute("select source from owners where place = ?", row[:1])
        return os.fsdecode(owner)

    def close(self) -> None:
        if self._later is not None:
            self._later.close()
