"""The files in a portfolio."""

import re
from typing import NamedTuple

from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.objects import Obj

_FOLDER_NUMBER = re.compile(r"^<\d+>")  # Acrobat's way to put a file in a folder


class Attachment(NamedTuple):
    file_name: str
    stream: Obj

    @property
    def is_pdf(self) -> bool:
        is_labelled = objects.name(self.stream, "/Subtype") == "application/pdf"
        return is_labelled or self.file_name.lower().endswith(".pdf")


def attachments_of(catalog: Obj) -> dict[str, Attachment]:
    """By their keys, in the order of their names. Only a portfolio's count."""
    if "/Collection" not in catalog:
        return {}
    found = {}
    seen: set[object] = set()
    waiting = [objects.dictionary(objects.dictionary(catalog, "/Names"), "/EmbeddedFiles")]
    while waiting:
        node = waiting.pop()
        kids = [kid for kid in objects.dictionaries(node, "/Kids") if kid.objgen not in seen]
        seen.update(kid.objgen for kid in kids if kid.is_indirect)
        waiting += kids
        entries = objects.as_list(node.get("/Names"))
        for key, file in zip(entries[::2], entries[1::2], strict=False):
            if objects.is_dictionary(file):
                text, streams = objects.as_text(key) or "", objects.dictionary(file, "/EF")
                name = objects.as_text(file.get("/UF")) or objects.as_text(file.get("/F")) or text
                stream = streams.get("/F", streams.get("/UF"))
                if objects.is_dictionary(stream):
                    last = re.split(r"[/\\]", _FOLDER_NUMBER.sub("", name))[-1]
                    found[text] = Attachment(last, stream)
    return dict(sorted(found.items(), key=lambda item: item[1].file_name))
