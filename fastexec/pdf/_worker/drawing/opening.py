"""Opening a file with both readers, and refusing one that neither can make whole."""

import contextlib
from typing import NamedTuple

import pikepdf

from fastexec.pdf._options import Options
from fastexec.pdf._storage.sources import (
    EMPTY,
    LARGEST_MEMBER,
    TOO_LARGE,
    Contents,
    EmbeddedSource,
    Source,
    unreadable,
)
from fastexec.pdf._worker.drawing.pdfium import LoadedPdf, LoadError
from fastexec.pdf._worker.reading import defects, objects
from fastexec.pdf._worker.reading.objects import QPDF_ERRORS
from fastexec.pdf._worker.reading.passwords import spellings_of
from fastexec.pdf._worker.reading.reader import ObjectReader
from fastexec.pdf.errors import InvalidDocument, PasswordError


class Opened(NamedTuple):
    """At least one of the readers is there. If both are, they agree on the number of pages."""

    contents: Contents
    password: bytes
    loaded: LoadedPdf | None
    reader: ObjectReader | None


def open_document(source: Source, options: Options) -> Opened:
    """Raises InvalidDocument or PasswordError."""
    try:
        original = (
            _read_member(source, options) if isinstance(source, EmbeddedSource) else source.open()
        )
        if original.size == 0:
            raise InvalidDocument(source.name, None, EMPTY)
        if (contents := defects.with_ends_mended(original)) is None:
            raise InvalidDocument(source.name, None, defects.describe_non_pdf(original))
        for password in spellings_of(options.document.password.candidates):
            with contextlib.suppress(pikepdf.PasswordError):
                return _open_with(contents, password, source.name, options)
    except OSError as error:
        raise InvalidDocument(source.name, None, unreadable(error)) from None
    problem = f"needs a password ({options.name_of('password')})"
    if options.document.password.candidates:
        problem = "no password given opens it"
    raise PasswordError(source.name, None, f"it is encrypted, and {problem}")


def _read_member(source: EmbeddedSource, options: Options) -> Contents:
    *_, loaded, reader = open_document(source.portfolio, options)
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyError, *QPDF_ERRORS):
        for part in (loaded, reader):
            if part is not None:
                stack.callback(part.close)
        stream = (reader.attachments if reader else {})[source.attachment].stream
        stated_size = objects.number(objects.dictionary(stream, "/Params"), "/Size")
        if stated_size > LARGEST_MEMBER or len(data := stream.read_bytes()) > LARGEST_MEMBER:
            raise InvalidDocument(source.name, None, TOO_LARGE)
        return Contents(None, data)
    raise InvalidDocument(source.name, None, "the portfolio's copy of it is damaged")


def _open_with(contents: Contents, password: bytes, name: str, options: Options) -> Opened:
    """Raises pikepdf.PasswordError if the password is wrong."""
    with contextlib.ExitStack() as unless_opened:
        loaded = reader = None
        needs_password = has_unknown_encryption = False
        try:
            loaded = LoadedPdf(contents, password)
            unless_opened.callback(loaded.close)
        except LoadError as error:
            needs_password, has_unknown_encryption = (
                error.needs_password,
                error.has_unknown_encryption,
            )
        try:
            reader = ObjectReader(contents, password)
            unless_opened.callback(reader.close)
        except pikepdf.PasswordError:
            if loaded is None or not password.isascii():  # another spelling will suit them both
                raise
        except QPDF_ERRORS:
            if needs_password:
                raise pikepdf.PasswordError from None
            if has_unknown_encryption:
                cause = "it is encrypted in a way that cannot be read"
                raise PasswordError(name, None, cause) from None
        if defect := _find_defect(contents, loaded, reader):
            raise InvalidDocument(name, None, defect)
        unless_opened.pop_all()
    if reader is not None and not reader.knows_the_pages:
        reader.close()
        reader = None
    elif reader is not None and loaded is not None and loaded.page_count != len(reader.pages):
        loaded.close()
        loaded = None
    return Opened(contents, password, loaded, reader)


def _find_defect(
    contents: Contents, loaded: LoadedPdf | None, reader: ObjectReader | None
) -> str | None:
    # Both readers patch up what they can of a truncated file, and the rest would come out blank.
    is_cut = (loaded is None or loaded.was_repaired) and defects.lacks_its_end(contents)
    if is_cut and not (reader is not None and reader.pages and reader.has_all_that_is_drawn()):
        return defects.TRUNCATED
    if reader is not None and reader.knows_the_pages:
        return None
    if loaded is None:
        return "the PDF is damaged"
    return None if loaded.size_of(1) is not None else "the document has no pages"
