"""Where a document's files go in the output.

A file's name is what it would be called by default, as in "page-0001.png". A Place turns that into
its path.
"""

from typing import NamedTuple

from fastexec.pdf._options import EXTENSIONS, OutputOptions, templates
from fastexec.pdf._options.checks import VARIANT_NAME

# A file's kind is one of these, an image format, or a variant's name and format: "thumb.webp".
TEXT, WORDS, MULTIPAGE = "text", "words", "multipage"

_EXTENSIONS = EXTENSIONS | {TEXT: "txt", WORDS: "json"}

MULTIPAGE_NAME = ".tif"  # it goes on the end of the folder's name, and not into the folder
PAGE_NAME = rf"page-\d{{4,}}\.(?:{VARIANT_NAME}\.)?(?:{'|'.join(_EXTENSIONS.values())})"


class Place(NamedTuple):
    """It belongs to one document at a time."""

    folder: str
    """Or, under a name template, that template with only {page} left in it."""
    is_pattern: bool = False
    in_tar: bool = False

    @classmethod
    def of(cls, name: str, options: OutputOptions, depth: int = 0) -> Place:
        """A member's stem includes its portfolios', of which it is in `depth`."""
        stem = "/".join(name.split("/")[-depth - 1 :])
        in_tar = options.tar is not None
        if options.name is None:
            return cls(name, False, in_tar)
        parent, slash, last = templates.with_name(options.name, name, stem).rpartition("/")
        if in_tar:  # WebDataset ends a key at the first dot of a member's own name
            last = last.replace("%", "%25").replace(".", "%2E")
        return cls(parent + slash + last, True, in_tar)

    @property
    def shown(self) -> str:
        """What a message calls it."""
        return self.key(1) if self.is_pattern else self.folder

    def key(self, page: int) -> str:
        """What the paths of a page's files have before their extensions."""
        return self.folder.format(page=page) if self.is_pattern else f"{self.folder}/page-{page:04}"

    def path(self, file_name: str) -> str:
        if self.is_pattern:
            page, dot, ending = file_name.removeprefix("page-").partition(".")
            return self.key(int(page)) + dot + ending
        return self.folder + "/" * (file_name != MULTIPAGE_NAME) + file_name


def page_file_name(page: int, kind: str) -> str:
    variant, dot, format = kind.rpartition(".")
    if kind == MULTIPAGE:
        return MULTIPAGE_NAME
    return f"page-{page:04d}.{variant}{dot}{_EXTENSIONS[format]}"


def ending_of(file_name: str) -> str:
    """What is the same in the names of all the files of one kind."""
    return file_name.partition(".")[2] if file_name != MULTIPAGE_NAME else MULTIPAGE


def key_of(path: str) -> str:
    """That of the WebDataset sample which holds this member."""
    parent, slash, last = path.rpartition("/")
    return parent + slash + last.partition(".")[0]


def stays_inside(name: str) -> bool:
    """Whether it is a plain relative path."""
    return "\0" not in name and {"", ".", ".."}.isdisjoint(name.split("/"))
