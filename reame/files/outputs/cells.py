"""A value as the text of a cell, which no spreadsheet runs."""

import re
from collections.abc import Collection, Iterable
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
_CUT = re.compile(rf"""(?<=[{_BREAKS}])('*)(?=([ "]*[{_SIGNS}][^{_BREAKS}]*))""")
# There a sign is mostly prose: a bullet, a dash, an arrow. These are not.
_NOT_PROSE = re.compile(rf'(?<=[,;\t])"*[{_SIGNS}](?! )|[ "]*[=\uff1d](?![=>])')
# A line as far as its last call of a function or of a program.
_CALLING = re.compile(r"(?<![^\r\n])[^\r\n]*([^\W\d]\d*\(|\|[^|\r\n]*!)")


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


def escaped(text: str, following: Iterable[str] = ()) -> str:
    """An apostrophe goes before what could run. One that is there already gets another, for `unescaped`.

    A formula that is cut out of the cell runs on into the cells `following` it.
    """
    if _CUT.search(text):
        row = " ".join([text, *following])
        calling = {cut.start() for line in _CALLING.finditer(row) for cut in _CUT.finditer(row, *line.span())}

        def marked(cut: re.Match[str]) -> str:
            is_formula = _NOT_PROSE.match(row, cut.start()) and not _HARMLESS.fullmatch(cut[2])
            return f"'{cut[1]}" if cut[1] or is_formula or cut.start() in calling else ""

        text = _CUT.sub(marked, text)
    return f"'{text}" if _could_run(text.lstrip("'")) else text


def unescaped(text: str) -> str:
    if "'" not in text:
        return text
    if _could_run(text.lstrip("'")):
        text = text.removeprefix("'")
    return _CUT.sub(lambda cut: cut[1][1:], text)


def _could_run(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _HARMLESS.fullmatch(text)
