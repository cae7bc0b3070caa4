"""PDF, by PDFium: each page is read as text or, if it is a scan, by OCR."""

import math
import unicodedata
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from reame.errors import RequestError
from reame.files import limits
from reame.files.documents import ocr, pdf_text
from reame.files.documents.layout import Doubt

# A stamp, a page number or the name of a scanner's program.
_STAMP_LINES, _STAMP_CHARACTERS = 4, 300
# Of a page's area.
_FIGURE_SHARE, _SCAN_SHARE = 0.15, 0.7
# Text that was turned into outlines has a path for each letter or word.
_OUTLINED_PATHS = 50


def pages(data: bytes) -> Iterator[str | Doubt]:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise RequestError("The PDF needs a password.") from None
        raise RequestError("The PDF is damaged or cut short, and cannot be read.") from None
    with document:
        limits.check_pages(len(document))
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            raise RequestError("The PDF is a dynamic XFA form. Print it to PDF from Adobe Reader.")
        document.init_forms()
        yield from _pages(document)
        if document.count_attachments():
            yield Doubt("The files that are attached to the PDF were not read.")


def _pages(document: Any) -> Iterator[str | Doubt]:
    """Without OCR, a figure among pages of text leaves a doubt. Any other scan fails the document."""
    has_text, figures = False, []
    for number, page in enumerate(document, start=1):
        text = pdf_text.text_of(page)
        if _is_garbled(text):
            ocr.require(f"Page {number} of the PDF has a font that does not say which its letters are.")
            yield _seen(page, "")
        elif (share := _scanned_share(page, text)) < _FIGURE_SHARE:
            has_text |= bool(text)
            yield text
        elif share < _SCAN_SHARE and not ocr.is_installed():
            figures.append(number)
            yield text
        else:
            ocr.require(f"Page {number} of the PDF is a picture{' with little text' * bool(text)}.")
            yield _seen(page, text)
        page.close()
    if figures and not has_text:
        ocr.require(f"Page {figures[0]} of the PDF is a picture with little text.")
    if figures:
        yield Doubt(f"The pictures on these pages need the extra reame[ocr]: {', '.join(map(str, figures))}.")


def _is_garbled(text: str) -> bool:
    unknown = [each for each in text[:500] if each == "\ufffd" or unicodedata.category(each) in ("Co", "Cn")]
    return len(unknown) > 10 + len(text[:500]) / 3


def _seen(page: Any, text: str) -> str:
    """What OCR finds, and then whatever it missed of the page's own text."""
    scale = math.sqrt(ocr.PAGE_PIXELS / math.prod(page.get_size()))
    seen = ocr.read(page.render(scale=min(scale, 4)).to_pil())
    known = "".join(seen.lower().split())
    missed = [line for line in text.splitlines() if "".join(line.lower().split()) not in known]
    return ocr.Recognised("\n".join([seen, *missed]))


def _scanned_share(page: Any, text: str) -> float:
    """How much of a page with hardly any text is pictures."""
    if len(text) > _STAMP_CHARACTERS or len([line for line in text.splitlines() if line]) > _STAMP_LINES:
        return 0
    pictures, paths, covered = 0, 0, 0.0
    for each in page.get_objects():
        if each.type == raw.FPDF_PAGEOBJ_IMAGE:
            limits.check_pixels(*each.get_px_size())
            pictures, covered = pictures + 1, covered + _area(each)
        elif each.type == raw.FPDF_PAGEOBJ_PATH:
            paths += 1
        elif raw.FPDFTextObj_GetTextRenderMode(each) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            return 0  # It has been through OCR.
    if not text:
        return float(pictures > 0 or paths > _OUTLINED_PATHS)
    return covered / float(math.prod(page.get_size()))


def _area(picture: Any) -> float:
    """Its matrix, and that of each form around it, scales a square of 1."""
    matrix = picture.get_matrix()
    area = float(abs(matrix.a * matrix.d - matrix.b * matrix.c))
    return area * _area(picture.container) if picture.container else area
