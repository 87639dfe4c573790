"""A mapping for a million documents, in bounded memory."""

import pickle
import weakref
from collections import OrderedDict
from collections.abc import Iterator
lazy import sqlite3

_MOST_IN_MEMORY = 12_000


class SpillingDict[Key, Value]:
    """The least recently used entries go to a temporary file. Keys are told apart by ascii().

    A value may be changed in place only just after it has been got.
    """

    def __init__(self) -> None:
        self._recent: OrderedDict[Key, Value] = OrderedDict()
        self._spilled: sqlite3.Connection | None = None

    def get(self, key: Key) -> Value | None:
        if (value := self._recent.get(key)) is not None:
            self._recent.move_to_end(key)
        elif (value := self.pop(key)) is not None:
            self[key] = value
        return value

    def pop(self, key: Key) -> Value | None:
        if (value := self._recent.pop(key, None)) is None and self._spilled is not None:
            query = "delete from entries where key = ? returning entry"
            for [entry] in self._spilled.execute(query, [ascii(key)]):
                _, value = pickle.loads(entry)
        return value

    def __setitem__(self, key: Key, value: Value) -> None:
        self.pop(key)
        self._recent[key] = value
        if len(self._recent) > _MOST_IN_MEMORY:
            oldest = self._recent.popitem(last=False)
            row = ascii(oldest[0]), pickle.dumps(oldest)
            self._file().execute("insert into entries values (?, ?)", row)

    def items(self) -> Iterator[tuple[Key, Value]]:
        if self._spilled is not None:
            rows = self._spilled.execute("select entry from entries")
            yield from (pickle.loads(entry) for [entry] in rows)
        yield from self._recent.items()

    def _file(self) -> sqlite3.Connection:
        if self._spilled is None:
            self._spilled = sqlite3.connect("", check_same_thread=False)  # a file with no name
            weakref.finalize(self, self._spilled.close)
            self._spilled.execute("create table entries (key text primary key, entry blob)")
        return self._spilled
