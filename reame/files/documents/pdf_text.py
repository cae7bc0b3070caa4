"""The text of a PDF's page: where each character and each form field stands."""

import ctypes
import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2.raw as raw

from reame.files.documents import layout
from reame.files.documents.layout import Run

Box = tuple[float, float, float, float]
"""Left, right, top and bottom, as in a Run."""

# In heights of a line: the gaps within a word, between two words, and between two cells.
_KERNING, _WORD_GAP, _CELL_GAP = 0.12, 0.2, 0.7
# Stands for any direction but the four quarter turns, as a watermark has.
_SLANTING = 4
_LINE_POINTS = 12
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


def text_of(page: Any) -> str:
    """Text of each direction is laid out by itself, the direction with the most text first."""
    by_turn = _runs(page.get_textpage())
    main = max(by_turn.keys() - {_SLANTING}, key=lambda turn: len(by_turn[turn]), default=0)
    by_turn[main] += _fields(page, main)
    slanting = " ".join(run.text for run in by_turn.pop(_SLANTING, []))
    upright = map(layout.text_of, sorted(by_turn.values(), key=len, reverse=True))
    return "\n\n".join([*upright, slanting]).strip()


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
            if turn != _SLANTING and abs(gap) > _KERNING * height:
                # Two cells that touch or overlap were still drawn one by one.
                is_new = character.isalnum() and text[-1].isalnum() and _starts_object(handle, index)
                space = " " if is_new or gap > _WORD_GAP * height else space
            text += space + character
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


def _starts_object(handle: object, index: int) -> bool:
    before, now = (raw.FPDFText_GetTextObject(handle, each) for each in (index - 1, index))
    return ctypes.cast(before, ctypes.c_void_p).value != ctypes.cast(now, ctypes.c_void_p).value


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
