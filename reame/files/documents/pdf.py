"""PDF, by PDFium: where each character and form field stands, and which pages are scans."""

import ctypes
import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from reame.errors import RequestError
from reame.files import limits
from reame.files.documents import layout, ocr
from reame.files.documents.layout import Run

Box = tuple[float, float, float, float]
"""Left, right, top and bottom, as in a Run."""

# In heights of a line: a wider gap parts two words, and then two cells.
_WORD_GAP, _CELL_GAP = 0.2, 0.7
# A stamp, a page number or the name of a scanner's program.
_STAMP_LINES, _STAMP_CHARACTERS = 4, 300
_SCAN_SHARE = 0.25
# Text that was turned into outlines has a path for each letter or word.
_OUTLINED_PATHS = 50
_SLANTING = 4
_LINE_POINTS = 12
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


def pages(data: bytes) -> Iterator[str]:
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
        for number, page in enumerate(document, start=1):
            yield _page_text(page, number)
            page.close()


def _page_text(page: Any, number: int) -> str:
    """Text of each direction is laid out by itself, the direction with the most text first."""
    by_turn = _runs(page.get_textpage())
    main = max(by_turn.keys() - {_SLANTING}, key=lambda turn: len(by_turn[turn]), default=0)
    by_turn[main] += _fields(page, main)
    slanting = " ".join(run.text for run in by_turn.pop(_SLANTING, []))
    text = "\n\n".join(
        [*map(layout.text_of, sorted(by_turn.values(), key=len, reverse=True)), slanting]
    ).strip()
    is_garbled = (
        sum(unicodedata.category(each) in ("Co", "Cn") or each == "\ufffd" for each in text[:500]) > 150
    )
    if is_garbled or _is_scan(page, text):
        ocr.require(f"Page {number} of the PDF is a picture{' with little text' * bool(text)}.")
        scale = math.sqrt(ocr.PAGE_PIXELS / math.prod(page.get_size()))
        seen = ocr.read(page.render(scale=min(scale, 4)).to_pil())
        known = "".join(seen.lower().split())
        missed = [line for line in text.splitlines() if "".join(line.lower().split()) not in known]
        return seen if is_garbled else "\n".join([seen, *missed])
    return text


def _runs(text_page: Any) -> defaultdict[int, list[Run]]:
    """By the quarter turns of their direction."""
    found: defaultdict[int, list[Run]] = defaultdict(list)
    handle, rect = text_page.raw, raw.FS_RECTF()
    text, turn, space, order = "", 0, "", 0
    left = right = top = bottom = 0.0
    for index in range(text_page.count_chars()):
        character = chr(min(raw.FPDFText_GetUnicode(handle, index), 0x10FFFF))
        if character.isspace() or not raw.FPDFText_GetLooseCharBox(handle, index, rect):
            space = " "
            continue
        character = "-" if character in "\x02\ufffe" else "\ufffd" if character < " " else character
        box = _turned(rect, turn)
        height = max(min(bottom - top, box[3] - box[2]), 1)
        gap = box[0] - right
        is_level = min(bottom, box[3]) - max(top, box[2]) > 0.5 * height
        if gap < -_CELL_GAP * height and _has_right_to_left(text[-20:] + character):
            gap = max(left - box[1], 0)
        if text and (
            turn == _SLANTING == _turn(handle, index) or (is_level and abs(gap) < _CELL_GAP * height)
        ):
            text += (" " if gap > _WORD_GAP * height and turn != _SLANTING else space) + character
            left, right = min(left, box[0]), max(right, box[1])
        else:
            if text:
                found[turn].append(Run(_joined(text), left, right, top, bottom, order))
            text, turn, order = character, _turn(handle, index), index
            left, right, top, bottom = _turned(rect, turn)
        space = ""
    if text:
        found[turn].append(Run(_joined(text), left, right, top, bottom, order))
    return found


def _joined(text: str) -> str:
    """PDFium gives a character beyond the first 65,536 in two halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _has_right_to_left(text: str) -> bool:
    return not text.isascii() and any(unicodedata.bidirectional(each) in ("R", "AL") for each in text)


def _turn(handle: object, index: int) -> int:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(handle, index, matrix)
    turns = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
    return round(turns) % 4 if abs(turns - round(turns)) < 0.1 else _SLANTING


def _turned(rect: Any, turn: int) -> Box:
    """As it stands once the page is turned so that its text is upright."""
    if turn == 1:
        return rect.bottom, rect.top, rect.left, rect.right
    if turn == 2:
        return -rect.right, -rect.left, rect.bottom, rect.top
    if turn == 3:
        return -rect.top, -rect.bottom, -rect.right, -rect.left
    return rect.left, rect.right, -rect.top, -rect.bottom


def _fields(page: Any, turn: int) -> Iterator[Run]:
    """What was filled in or typed on the page. It lies outside the page's own text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, rect = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        value = " ".join(_value(page.formenv, annotation).split())
        if (
            value
            and not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN
            and raw.FPDFAnnot_GetRect(annotation, rect)
        ):
            left, right, *ends = _turned(rect, turn)
            top, bottom = sorted(ends)
            middle = min((top + bottom) / 2, top + _LINE_POINTS)  # A tall field is filled from its top.
            yield Run(value, left, right, middle - _LINE_POINTS / 2, middle + _LINE_POINTS / 2)
        raw.FPDFPage_CloseAnnot(annotation)


def _value(form: Any, annotation: Any) -> str:
    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    if subtype == raw.FPDF_ANNOT_FREETEXT:
        return _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if subtype != raw.FPDF_ANNOT_WIDGET:
        return ""
    if not form:  # Merging PDFs often keeps the fields and drops their form.
        return _string(raw.FPDFAnnot_GetStringValue, annotation, b"V")
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return "[x]" if raw.FPDFAnnot_IsChecked(form, annotation) else "[ ]"
    options = range(raw.FPDFAnnot_GetOptionCount(form, annotation))
    if chosen := [n for n in options if raw.FPDFAnnot_IsOptionSelected(form, annotation, n)]:
        return ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, annotation, n) for n in chosen)
    return _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)


def _string(get: Callable[..., int], *arguments: object) -> str:
    buffer = ctypes.create_string_buffer(size := get(*arguments, None, 0))
    get(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")


def _is_scan(page: Any, text: str) -> bool:
    if len(text) > _STAMP_CHARACTERS or len([line for line in text.splitlines() if line]) > _STAMP_LINES:
        return False
    pictures, paths, covered = 0, 0, 0.0
    for each in page.get_objects():
        if each.type == raw.FPDF_PAGEOBJ_IMAGE:
            limits.check_pixels(*each.get_px_size())
            pictures, covered = pictures + 1, covered + _area(each)
        elif each.type == raw.FPDF_PAGEOBJ_PATH:
            paths += 1
        elif raw.FPDFTextObj_GetTextRenderMode(each) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            return False  # It has been through OCR.
    return (
        covered > _SCAN_SHARE * math.prod(page.get_size())
        if text
        else pictures > 0 or paths > _OUTLINED_PATHS
    )


def _area(picture: Any) -> float:
    """Its matrix, and that of each form around it, scales a square of 1."""
    matrix = picture.get_matrix()
    area = float(abs(matrix.a * matrix.d - matrix.b * matrix.c))
    return area * _area(picture.container) if picture.container else area
