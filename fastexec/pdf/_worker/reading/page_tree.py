"""A document's pages, whatever it claims their number to be."""

import bisect
from collections.abc import Callable, Container, Iterator

from pikepdf import Array, Pdf

from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.objects import Obj

_LONG = 256  # pages. Reading a page's dictionary takes kilobytes that qpdf never gives back.
_MOST_COPIES = 16


class PageTree:
    """Each page's dictionary, or None for one that the file has lost.

    A long document's are not read until they are wanted, if a look at its tree has shown that the
    kids of each node are all pages, or none.
    """

    def __init__(self, root: Obj, flat_nodes: Container[object] = ()) -> None:
        self._runs = list(_runs_below(root, flat_nodes))
        self._starts = [0]
        for run in self._runs:
            self._starts.append(self._starts[-1] + len(run))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Obj:
        place = bisect.bisect_right(self._starts, index) - 1
        kid = self._runs[place][index - self._starts[place]]
        return kid if _is_page(kid) else None

    def __iter__(self) -> Iterator[Obj]:
        return map(self.__getitem__, range(len(self)))


def find_flat_nodes(root: Obj, open_again: Callable[[], Pdf]) -> set[object]:
    """In a long document, the nodes whose kids are all pages.

    It has to read every page's dictionary, and so does that in copies which it throws away.
    """
    if (count := objects.integer(root, "/Count")) <= _LONG or not root.is_indirect:
        return set()
    has_branches = {root.objgen: False}
    waiting = [(root.objgen, 0)]  # with the place of the first kid that has not been read
    while waiting:
        with open_again() as pdf:
            room = max(_LONG, count // _MOST_COPIES)
            while waiting and room:
                key, start = waiting.pop()
                if not isinstance(kids := pdf.get_object(key).get("/Kids"), Array):
                    has_branches[key] = True  # it is damaged, and is read in the usual way
                    continue
                if (stop := min(start + room, len(kids))) < len(kids):
                    waiting.append((key, stop))
                room -= stop - start
                for kid in map(kids.__getitem__, range(start, stop)):
                    if objects.is_dictionary(kid) and "/Kids" in kid:
                        has_branches[key] = True
                        if kid.is_indirect and kid.objgen not in has_branches:
                            has_branches[kid.objgen] = False
                            waiting.append((kid.objgen, 0))
    return {key for key, has in has_branches.items() if not has}


def _is_page(leaf: Obj) -> bool:
    return objects.is_dictionary(leaf) and objects.name(leaf, "/Type") != "Pages"


def _runs_below(root: Obj, flat_nodes: Container[object]) -> Iterator[Obj]:
    """Lists of the nodes that stand for one page each."""
    waiting, branches = [root] if objects.is_dictionary(root) and root.keys() else [], set()
    while waiting:
        node = waiting.pop()
        if not objects.is_dictionary(node) or "/Kids" not in node:
            yield [node]
        elif not node.is_indirect or node.objgen not in branches:  # or it may be a loop
            branches.add(node.objgen)
            if node.objgen in flat_nodes:
                yield node.Kids
            else:
                waiting += reversed(objects.as_list(node.get("/Kids")))
