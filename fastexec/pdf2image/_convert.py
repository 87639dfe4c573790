"""Pages as Pillow images, in memory or in a folder."""

import contextlib
import operator
import os
from typing import cast

from PIL import Image

from fastexec import pdf
from fastexec.pdf.options import Path
from fastexec.pdf2image._encoding import Encoding, JpegOptions
from fastexec.pdf2image._geometry import Size, geometry, sized_pages
from fastexec.pdf2image._images import image_of
from fastexec.pdf2image._names import OutputFile, stems
from fastexec.pdf2image._reading import Reading
from fastexec.pdf2image.exceptions import PDFSyntaxError


def convert_from_path(
    pdf_path: Path | pdf.Document,
    dpi: float = 200,
    output_folder: Path | None = None,
    first_page: int | None = None,
    last_page: int | None = None,
    fmt: str = "ppm",
    jpegopt: JpegOptions | None = None,
    thread_count: int = 1,
    userpw: str | None = None,
    ownerpw: str | None = None,
    use_cropbox: bool = False,
    strict: bool = False,
    transparent: bool = False,
    single_file: bool = False,
    output_file: OutputFile | None = None,
    poppler_path: Path | None = None,
    grayscale: bool = False,
    size: Size | None = None,
    paths_only: bool = False,
    use_pdftocairo: bool = False,
    timeout: float | None = None,
    hide_annotations: bool = False,
) -> list[Image.Image]:
    """A PDF's pages as Pillow images, which are decoded when their pixels are first used.

    Args:
        pdf_path: The file, or a fastexec.pdf.Document.
        dpi: The resolution. Sizes are rounded up.
        output_folder: An existing folder to write the pages to. The images then read from there.
        first_page: From 1. A range that has no pages gives an empty list.
        last_page: Inclusive. It may be past the end.
        fmt: "jpeg", "jpg", "png", "tiff" or "tif", in any case, with or without a dot. All else
            means "ppm".
        jpegopt: Any of "quality" (75 by default), "progressive" and "optimize".
        thread_count: How many prefixes the files' names have. All workers draw, whatever it is.
        userpw: A password to try.
        ownerpw: Another.
        use_cropbox: Draw the CropBox, and not the MediaBox.
        strict: Fail at a page that has a warning.
        transparent: Leave the paper out of a PNG or TIFF.
        single_file: Draw only the first page of the range, and put no numbers in its name.
        output_file: How the files' names begin, or an iterator of one prefix for each of
            `thread_count`. The default is random.
        poppler_path: It has no effect.
        grayscale: Draw in grey. A PNG or JPEG still has the mode "RGB".
        size: In pixels, instead of `dpi`: the longer side, or (width, height). With None for one
            of those, the page keeps its shape. They apply before the page's own rotation.
        paths_only: With `output_folder`, return the files' paths as strings instead.
        use_pdftocairo: It has no effect.
        timeout: Seconds for the whole call. The default is no limit.
        hide_annotations: Leave out annotations and form fields.

    Raises:
        PDFPageCountError: The document cannot be opened.
        PDFSyntaxError: A page is too damaged to draw or, with `strict`, has a warning.
        PDFPopplerTimeoutError: `timeout` has passed.
        fastexec.pdf.RenderError: A page is too large, or its worker died.
        OSError: A file cannot be written.
        TypeError, ValueError: For a bad option.
    """
    source = pdf_path if isinstance(pdf_path, pdf.Document) else os.fsdecode(pdf_path)
    reading = Reading(source, userpw, ownerpw, timeout)
    encoding = Encoding(fmt, jpegopt, transparent, grayscale)
    options = geometry(dpi, size, use_cropbox) | encoding.options
    options["annotations"] = options["forms"] = not hide_annotations
    if widen := encoding.extension == "ppm" and output_folder is None:
        options["color"] = "auto"

    first = max(operator.index(first_page or 1), 1)
    last = None if last_page is None else operator.index(last_page)
    if last is not None and last < first:
        reading.info()  # a bad document is an error even so
        return []
    if single_file:
        last = first

    paths = []
    if output_folder is not None:
        count = reading.info().page_count
        last = min(last or count, count)
        if last < first:
            return []
        paths = [
            os.path.join(output_folder, f"{stem}.{encoding.extension}")
            for stem in stems(range(first, last + 1), count, output_file, thread_count, single_file)
        ]

    images: list[Image.Image] = []
    try:
        with contextlib.closing(sized_pages(reading, first, last, options)) as pages:
            for page in pages:
                if strict and page.warnings:
                    problems = "; ".join(page.warnings)
                    raise PDFSyntaxError(f"{page.source}, page {page.number}: {problems}")
                data = encoding.file_of(page)
                if paths:
                    with open(paths[page.number - first], "wb") as file:
                        file.write(data)
                else:
                    images.append(image_of(data, widen))
    except pdf.InvalidDocument as error:
        raise PDFSyntaxError(str(error)) from error
    if output_folder is None:
        return images
    # The declared type is pdf2image's, so that its callers' annotations still hold.
    return cast(list[Image.Image], paths) if paths_only else _opened(paths)


def convert_from_bytes(
    pdf_file: bytes,
    dpi: float = 200,
    output_folder: Path | None = None,
    first_page: int | None = None,
    last_page: int | None = None,
    fmt: str = "ppm",
    jpegopt: JpegOptions | None = None,
    thread_count: int = 1,
    userpw: str | None = None,
    ownerpw: str | None = None,
    use_cropbox: bool = False,
    strict: bool = False,
    transparent: bool = False,
    single_file: bool = False,
    output_file: OutputFile | None = None,
    poppler_path: Path | None = None,
    grayscale: bool = False,
    size: Size | None = None,
    paths_only: bool = False,
    use_pdftocairo: bool = False,
    timeout: float | None = None,
    hide_annotations: bool = False,
) -> list[Image.Image]:
    """Like convert_from_path(), with its arguments and errors, for the PDF in `pdf_file`."""
    return convert_from_path(
        pdf.Document(pdf_file),
        dpi=dpi,
        output_folder=output_folder,
        first_page=first_page,
        last_page=last_page,
        fmt=fmt,
        jpegopt=jpegopt,
        thread_count=thread_count,
        userpw=userpw,
        ownerpw=ownerpw,
        use_cropbox=use_cropbox,
        strict=strict,
        transparent=transparent,
        single_file=single_file,
        output_file=output_file,
        poppler_path=poppler_path,
        grayscale=grayscale,
        size=size,
        paths_only=paths_only,
        use_pdftocairo=use_pdftocairo,
        timeout=timeout,
        hide_annotations=hide_annotations,
    )


def _opened(paths: list[str]) -> list[Image.Image]:
    """Each holds its file open, so after a failure none is left behind."""
    with contextlib.ExitStack() as stack:
        images: list[Image.Image] = [stack.enter_context(Image.open(path)) for path in paths]
        stack.pop_all()
    return images
