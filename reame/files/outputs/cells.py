"""A value as the text of a cell, which no spreadsheet runs."""

import re
from collections.abc import Collection
from typing import NamedTuple, Protocol

from reame.files.inputs.delimited import Dialect
from reame.files.rows import Json, dump_json

_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"  # Some spreadsheets take the full-width ones too.
_FORMULA = re.compile(rf"[\t\r]|[\s\0]*[{_SIGNS}]")
_CURRENCY = r"[$¢-¥\u20a0-\u20bf]"
# It has a sign, but neither a function nor a second operator: an amount, a phone number or a dash.
_HARMLESS = re.compile(
    rf" *[+-] ?([A-Z]{{0,3}}{_CURRENCY} ?|[A-Z]{{2,3}} (?=\d))?"
    r"[.(]?\d[\d \xa0\u202f.,:'\u2019()/-]{0,60}([eE][+-]?\d+)?"
    rf"({_CURRENCY}|[%°])?([^\W\d_]{{1,4}}\.?( ?\d+)?)? *|[+-]+"
)
# A spreadsheet that expects another separator starts a cell after any of these, whatever the quotes.
_BREAKS = r",;\t\r\n"
_CALL = re.compile(
    rf"""(?<=[{_BREAKS}])'*(?=[ "]*[{_SIGNS}][^{_BREAKS}]{{0,200}}?([A-Za-z]\d*\(|\|[^|]{{0,200}}!))"""
)


class Style(NamedTuple):
    dialect: Dialect = Dialect()
    text_columns: Collection[str] = ()
    """Those that came from a table, whose text may spell numbers."""


class Write(Protocol):
    def __call__(self, record: Json, *, marked: bool = False) -> None:
        """Where the format has colours, a row that is `marked` stands out."""


def cell_text(value: object) -> str:
    if value is None or value == []:
        return ""
    return value if isinstance(value, str) else dump_json(value)


def escaped(text: str) -> str:
    """An apostrophe goes before what could run. One that is there already gets another, for `unescaped`."""
    if "(" in text or "|" in text:
        text = _CALL.sub(lambda marks: f"'{marks[0]}", text)
    return f"'{text}" if _could_run(text.lstrip("'")) else text


def unescaped(text: str) -> str:
    if "'" not in text:
        return text
    if _could_run(text.lstrip("'")):
        text = text.removeprefix("'")
    return _CALL.sub(lambda marks: marks[0][1:], text)


def _could_run(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _HARMLESS.fullmatch(text)
