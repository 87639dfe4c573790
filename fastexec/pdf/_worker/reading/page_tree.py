"""A document's pages, whatever it claims their number to be."""

import bisect
from collections.abc import Iterator

from pikepdf import Array

from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.objects import Obj

_LONG = 256  # pages. Reading a page's dictionary takes kilobytes that qpdf never gives back.


class PageTree:
    """Each page's dictionary, or None for one that the file has lost.

    In a long document, a node that counts as many pages as it has kids is believed, and its kids
    are read only when they are wanted.
    """

    def __init__(self, root: Obj) -> None:
        self._runs = list(_runs_below(root, is_trusted=objects.number(root, "/Count") > _LONG))
        self._starts = [0]
        for run in self._runs:
            self._starts.append(self._starts[-1] + len(run))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Obj:
        place = bisect.bisect_right(self._starts, index) - 1
        kid = self._runs[place][index - self._starts[place]]
        leaves = [leaf for [leaf] in _runs_below(kid, is_trusted=False)]
        return leaves[0] if len(leaves) == 1 else None

    def __iter__(self) -> Iterator[Obj]:
        return map(self.__getitem__, range(len(self)))


def _runs_below(root: Obj, *, is_trusted: bool) -> Iterator[Obj]:
    """Lists of the nodes that stand for one page each."""
    waiting, branches = [root] if objects.is_dictionary(root) and root.keys() else [], set()
    while waiting:
        node = waiting.pop()
        if not objects.is_dictionary(node):
            yield [None]
        elif "/Kids" not in node:
            yield [None if objects.name(node, "/Type") == "Pages" else node]
        elif not node.is_indirect or node.objgen not in branches:  # or it may be a loop
            branches.add(node.objgen)
            kids = node.get("/Kids")
            if is_trusted and isinstance(kids, Array) and _has_only_pages(node, kids):
                yield kids
            else:
                waiting += reversed(objects.as_list(kids))


def _has_only_pages(node: Obj, kids: Obj) -> bool:
    """Going by its count, and by its first and last kids."""
    if not 0 < len(kids) == objects.number(node, "/Count"):
        return False
    return all(objects.is_dictionary(kid) and "/Kids" not in kid for kid in (kids[0], kids[-1]))
