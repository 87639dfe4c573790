"""The reference rendering, made through pypdfium2 and Pillow with none of fastexec's code."""

import pypdfium2
import pypdfium2.raw as raw
from PIL import Image, ImageChops


def reference_pages(path, dpi=150, password=None):
    """Each page as an RGB image."""
    with pypdfium2.PdfDocument(path, password=password) as document:
        callbacks = raw.FPDF_FORMFILLINFO(version=2)
        form = raw.FPDFDOC_InitFormFillEnvironment(document, callbacks)
        try:
            for page in document:
                raw.FORM_OnAfterLoadPage(page, form)
                image = _render(page, form, dpi)
                raw.FORM_OnBeforeClosePage(page, form)
                page.close()
                yield image
        finally:
            raw.FPDFDOC_ExitFormFillEnvironment(form)


def _render(page, form, dpi):
    size = [max(round(side * dpi / 72), 1) for side in page.get_size()]
    bitmap = pypdfium2.PdfBitmap.new_native(*size, raw.FPDFBitmap_BGRA)
    paper = (0, 0, 0, 0) if raw.FPDFPage_HasTransparency(page) else (255, 255, 255, 255)
    bitmap.fill_rect(paper, 0, 0, *size)
    raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, *size, 0, raw.FPDF_ANNOT)
    raw.FPDF_FFLDraw(form, bitmap, page, 0, 0, *size, 0, raw.FPDF_ANNOT)
    return Image.alpha_composite(Image.new("RGBA", size, "white"), bitmap.to_pil()).convert("RGB")


def largest_difference(image, reference):
    """In levels, over every pixel and channel."""
    assert image.size == reference.size
    extremes = ImageChops.difference(image.convert("RGB"), reference).getextrema()
    return max(high for _, high in extremes)


def load_image(path):
    with Image.open(path) as image:
        image.load()
        return image
