"""Decoding streams, and noticing the damage that PDFium passes over in silence."""

import contextlib
import math
import struct
from collections.abc import Iterator

import pikepdf
from zlib_ng import zlib_ng

from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.objects import QPDF_ERRORS, Obj

UNDECODABLE = "cannot be decoded"
_CUT_SHORT = "is cut short"

_FLATE = ("FlateDecode", "Fl")
_SYNC_FLUSH = b"\x00\x00\xff\xff"  # some writers end with this, and no last block
_STEP = 1 << 20  # bytes decoded at a time, so that a huge stream needs no memory
_ZLIB_HEADER_SIZE = 2
_CHANNELS = {"DeviceRGB": 3, "CalRGB": 3, "Lab": 3, "DeviceCMYK": 4}
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)
_JBIG2_UNKNOWN_LENGTH = 0xFFFFFFFF


class _Damage(Exception):
    """Its argument completes a sentence about the stream."""


def filters_of(stream: Obj) -> list[str]:
    names = map(objects.as_name, objects.as_list(stream.get("/Filter")))
    return [name for name in names if name != "Crypt"]


def read_content(stream: Obj) -> tuple[bytes, str | None]:
    """As much of it as can be decoded, and what is wrong with it, if anything is."""
    pieces: list[bytes] = []
    try:
        pieces.extend(_decode(stream, filters_of(stream), is_exact=True))
    except _Damage as damage:
        return max(b"".join(pieces), _before_the_fault(stream), key=len), damage.args[0]
    return b"".join(pieces), None


def _before_the_fault(stream: Obj) -> bytes:
    """What PDFium gets from a damaged Flate stream. zlib drops the piece in which it fails."""
    pieces, inflater = [], zlib_ng.decompressobj()
    with contextlib.suppress(zlib_ng.error, *QPDF_ERRORS):  # type: ignore[arg-type]
        data = stream.read_raw_bytes() if "/DecodeParms" not in stream else b""
        for start in range(0, len(data), 16):
            pieces.append(inflater.decompress(data[start : start + 16]))
            if inflater.eof:
                break
    return b"".join(pieces)


def find_image_damage(image: Obj, samples: bytearray | None = None) -> str | None:
    """What is wrong with an image. The slow codecs' data is only checked for its structure.

    If it is decoded in full on the way, its bytes are added to `samples`.
    """
    *transport, codec = filters_of(image) or [""]
    if objects.number(image, "/Width") < 1 or objects.number(image, "/Height") < 1:
        return "has no size"
    try:
        if codec in _STRUCTURE_CHECKS:
            _STRUCTURE_CHECKS[codec](image, b"".join(_decode_transport(image, transport)))
        else:
            _check_samples(image, None if "/DecodeParms" in image else samples)
    except _Damage as damage:
        return str(damage.args[0])
    except struct.error, IndexError:
        return _CUT_SHORT
    return None


def _decode(stream: Obj, filters: list[str], *, is_exact: bool) -> Iterator[bytes]:
    """Unless `is_exact`, rows may be left as a predictor has coded them."""
    try:
        is_predicted = is_exact and "/DecodeParms" in stream
        if len(filters) == 1 and filters[0] in _FLATE and not is_predicted:
            yield from _inflate(stream.read_raw_bytes())
        else:
            yield stream.read_bytes(pikepdf.StreamDecodeLevel.specialized)
    except QPDF_ERRORS:
        raise _Damage(UNDECODABLE) from None


def _decode_transport(image: Obj, filters: list[str]) -> Iterator[bytes]:
    """Undo the filters that come before an image's codec."""
    if not filters:
        yield image.read_raw_bytes()
        return
    with pikepdf.new() as scratch:
        wrapped = pikepdf.Stream(scratch, image.read_raw_bytes())
        wrapped.Filter = [pikepdf.Name("/" + name) for name in filters]
        yield from _decode(wrapped, filters, is_exact=True)


def _inflate(data: bytes) -> Iterator[bytes]:
    """qpdf would accept a stream that is cut short, and is slower."""
    if not data.strip():
        return
    if data[0] & 0x0F != zlib_ng.DEFLATED or int.from_bytes(data[:_ZLIB_HEADER_SIZE]) % 31:
        raise _Damage(UNDECODABLE)  # PDFium goes no further
    inflater = zlib_ng.decompressobj(-zlib_ng.MAX_WBITS)
    rest, checksum = data[_ZLIB_HEADER_SIZE:], zlib_ng.adler32(b"")
    try:
        while not inflater.eof and (piece := inflater.decompress(rest, _STEP)):
            rest, checksum = inflater.unconsumed_tail, zlib_ng.adler32(piece, checksum)
            yield piece
    except zlib_ng.error:  # type: ignore[misc]
        raise _Damage(UNDECODABLE) from None
    if not inflater.eof and not data.rstrip(b"\r\n").endswith(_SYNC_FLUSH):
        raise _Damage(_CUT_SHORT)
    stated = inflater.unused_data[:4]
    if len(stated) == 4 and int.from_bytes(stated) not in (checksum, 0):
        raise _Damage("fails its checksum")


def _channels_of(image: Obj) -> int:
    """Or fewer, for a rare colour space."""
    space = objects.as_list(image.get("/ColorSpace"))
    channels = _CHANNELS.get(objects.as_name(space[0]), 1) if space else 1
    if len(space) > 1 and isinstance(space[1], pikepdf.Stream):
        channels = objects.integer(space[1], "/N", 1)
    return channels


def _check_samples(image: Obj, samples: bytearray | None) -> None:
    channels = _channels_of(image)
    bits = (
        objects.integer(image, "/Width") * channels * objects.integer(image, "/BitsPerComponent", 1)
    )
    missing = math.ceil(bits / 8) * objects.integer(image, "/Height")
    try:
        for piece in _decode(image, filters_of(image), is_exact=False):
            missing -= len(piece)
            if samples is not None and missing > -_STEP:  # a stream may go on far past its image
                samples += piece
    except _Damage as damage:
        if missing > 0 or damage.args[0] != _CUT_SHORT:
            raise
    if missing > 0:
        raise _Damage(_CUT_SHORT)


def _check_jpeg(image: Obj, data: bytes) -> None:
    start, last_scan = data.find(b"\xff\xd8"), 0
    position = start + 2
    while start >= 0 and not last_scan and (position := data.find(b"\xff", position)) >= 0:
        marker = data[position + 1]
        if marker == 0xDA:
            last_scan = position
        elif marker in _JPEG_FRAMES and data[position + 9] < min(_channels_of(image), 3):
            raise _Damage("has fewer channels than its colour space")
        position += (
            1 if marker in (0, 0xFF) else 2 + int.from_bytes(data[position + 2 : position + 4])
        )
    if not last_scan:
        raise _Damage(UNDECODABLE)
    if data.rfind(b"\xff\xd9") < last_scan:
        raise _Damage(_CUT_SHORT)


def _check_jpeg_2000(image: Obj, data: bytes) -> None:
    if (position := data.find(b"\xff\x4f\xff\x51")) < 0:
        raise _Damage(UNDECODABLE)
    position += 2
    while position != len(data) and data[position : position + 2] != b"\xff\xd9":
        marker, length, _, tile_length = struct.unpack_from(">HHHI", data, position)
        if marker < 0xFF00:
            raise _Damage(UNDECODABLE)
        if marker == 0xFF90 and tile_length == 0:  # the last tile, which runs to the end
            position = data.rindex(b"\xff\xd9") if b"\xff\xd9" in data[position:] else len(data) + 1
        else:
            position += tile_length if marker == 0xFF90 else 2 + length


def _check_jbig2(image: Obj, data: bytes) -> None:
    position, has_page = 0, False
    while data[position:].strip(b"\0\r\n ") if len(data) - position < 11 else True:
        number, flags, references = struct.unpack_from(">IBB", data, position)
        count, position = references >> 5, position + 6
        if count == 7:
            count = struct.unpack_from(">I", data, position - 1)[0] & 0x1FFFFFFF
            position += 3 + (count + 8) // 8
        position += count * (1 if number <= 256 else 2 if number <= 65536 else 4)
        position += 4 if flags & 0x40 else 1
        [length] = struct.unpack_from(">I", data, position)
        has_page |= flags & 0x3F == 48
        if length == _JBIG2_UNKNOWN_LENGTH:
            break
        if (position := position + 4 + length) > len(data):
            raise _Damage(_CUT_SHORT if has_page else UNDECODABLE)
    if not has_page:
        raise _Damage(UNDECODABLE)


def _check_fax(image: Obj, data: bytes) -> None:
    """Any bits at all decode to something."""
    if not data.strip(b"\0"):
        raise _Damage(UNDECODABLE)


_STRUCTURE_CHECKS = {
    "DCTDecode": _check_jpeg,
    "DCT": _check_jpeg,
    "JPXDecode": _check_jpeg_2000,
    "JBIG2Decode": _check_jbig2,
    "CCITTFaxDecode": _check_fax,
    "CCF": _check_fax,
}
