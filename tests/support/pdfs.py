"""Small PDFs, written from scratch."""

import hashlib
import struct
from typing import NamedTuple

RED_SQUARE = "1 0 0 rg 10 10 30 30 re f"
BLACK_TEXT = "BT /Helvetica 24 Tf 10 30 Td (Page) Tj ET"
SQUARE_ANNOTATION = "/Annots [<< /Subtype /Square /Rect [10 10 40 40] /IC [0 0 1] /F 4 >>]"
JAPANESE_TEXT = "BT /Japanese 24 Tf 10 30 Td <65E5672C> Tj ET"
"""In a font that is not embedded."""

_RESOURCES = (
    "/Font << /Helvetica << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> "
    "/Japanese << /Type /Font /Subtype /Type0 /BaseFont /Squares /Encoding /UniJIS-UCS2-H "
    "/DescendantFonts [<< /Type /Font /Subtype /CIDFontType2 /BaseFont /Squares "
    "/CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >> >>] >> >> "
    "/ExtGState << /Difference << /BM /Difference >> /Half << /ca 0.5 >> >>"
)


class Page(NamedTuple):
    content: str = BLACK_TEXT
    size: tuple = (144, 72)
    entries: str = ""
    """More of the page's dictionary."""
    in_form: bool = False
    """Wrap the content in a form XObject, inside which PDFium never looks at the pause callback."""


def slow_page(*, in_form=False, side=600):
    """A page that takes many seconds to draw, and moments to parse."""
    return Page("/Half gs " + f"0 0 {side} {side} re f " * 50_000, (2000, 2000), in_form=in_form)


def numbered_pages(count):
    return [Page(f"BT /Helvetica 24 Tf 10 30 Td ({number + 1}) Tj ET") for number in range(count)]


def filled_field(value):
    """Page entries for a text field that has a value and no appearance of its own."""
    return (
        "/Annots [<< /Type /Annot /Subtype /Widget /FT /Tx /T (field) /F 4 "
        f"/Rect [5 5 140 60] /DA (/Helv 24 Tf 0 g) /V ({value}) >>]"
    )


def make_pdf(*pages, password=None, claimed_count=None, catalog=""):
    cipher = _Cipher(password) if password is not None else None
    objects = [f"<< /Type /Catalog /Pages 2 0 R {catalog} >>".encode(), b""]

    def add(body):
        objects.append(body)
        return f"{len(objects)} 0 R"

    def add_stream(text, entries=""):
        data = cipher.encrypt(len(objects) + 1, text.encode()) if cipher else text.encode()
        return add(
            f"<< {entries} /Length {len(data)} >>\nstream\n".encode() + data + b"\nendstream"
        )

    def add_page(page):
        box = "[0 0 {} {}]".format(*page.size)
        content, resources = page.content, _RESOURCES
        if page.in_form:
            form = add_stream(content, f"/Subtype /Form /BBox {box} /Resources << {resources} >>")
            content, resources = "/Form Do", f"/XObject << /Form {form} >>"
        return add(
            f"<< /Type /Page /Parent 2 0 R /MediaBox {box} /Resources << {resources} >> "
            f"/Contents {add_stream(content)} {page.entries} >>".encode()
        )

    kids = " ".join(map(add_page, pages))
    objects[1] = f"<< /Type /Pages /Kids [{kids}] /Count {claimed_count or len(pages)} >>".encode()
    return _serialize(objects, cipher.trailer if cipher else "")


def write_pdf(path, *pages, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(make_pdf(*(pages or [Page()]), **options))
    return path


def _serialize(objects, trailer):
    data, table = bytearray(b"%PDF-1.7\n"), ["0000000000 65535 f \n"]
    for number, body in enumerate(objects, 1):
        table.append(f"{len(data):010} 00000 n \n")
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    return (
        bytes(data)
        + (
            f"xref\n0 {len(table)}\n{''.join(table)}"
            f"trailer\n<< /Size {len(table)} /Root 1 0 R {trailer} >>\n"
            f"startxref\n{len(data)}\n%%EOF\n"
        ).encode()
    )


class _Cipher:
    """The simplest encryption that PDF has: revision 2 of the standard handler, 40-bit RC4."""

    _PADDING = bytes.fromhex("28BF4E5E4E758A4164004E56FFFA01082E2E00B6D0683E802F0CA9FE6453697A")

    def __init__(self, password):
        padded = (password.encode("latin-1") + self._PADDING)[:32]
        owner = _rc4(hashlib.md5((b"owner" + self._PADDING)[:32]).digest()[:5], padded)
        self._key = hashlib.md5(padded + owner + struct.pack("<i", -4) + b"id").digest()[:5]
        self.trailer = (
            f"/ID [(id) (id)] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{owner.hex()}> "
            f"/U <{_rc4(self._key, self._PADDING).hex()}> >>"
        )

    def encrypt(self, number, data):
        return _rc4(hashlib.md5(self._key + number.to_bytes(5, "little")).digest()[:10], data)


def _rc4(key, data):
    box, j = list(range(256)), 0
    for i in range(256):
        j = (j + box[i] + key[i % len(key)]) % 256
        box[i], box[j] = box[j], box[i]
    output, j = bytearray(), 0
    for position, byte in enumerate(data, 1):
        i = position % 256
        j = (j + box[i]) % 256
        box[i], box[j] = box[j], box[i]
        output.append(byte ^ box[(box[i] + box[j]) % 256])
    return bytes(output)
