"""The text that a browser shows of a page."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from reame.files.documents.layout import table_row

_BLOCKS = {
    *("address", "article", "aside", "blockquote", "br", "caption", "dd", "div", "dl", "dt", "fieldset"),
    *("figcaption", "footer", "form", "header", "hr", "li", "main", "nav", "ol", "section", "title", "ul"),
}
_PARAGRAPHS = {"h1", "h2", "h3", "h4", "h5", "h6", "p", "pre"}
_UNSEEN = {"script", "style", "template", "svg", "xml", "noscript"}
# These need no end tag, so there is no telling where one that is hidden ends.
_UNENDED = {"br", "hr", "img", "input", "link", "meta", "col", "area", "embed", "source", "wbr"}
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
# Line breaks that do not add up. They stand in the text until its end is known.
_LINE, _PARAGRAPH = "\x01", "\x02"


def text_of(page: str) -> str:
    parser = _Text()
    parser.feed(page.replace(_LINE, "").replace(_PARAGRAPH, ""))
    parser.close()
    while parser.tables:
        parser.handle_endtag("table")
    return _tidy(parser.text)


@dataclass
class _Table:
    around: list[str]
    """The text that its rows join."""
    cells: list[list[str]] = field(default_factory=list)


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.text: list[str] = []
        self.tables: list[_Table] = []
        self._open: list[str] = []
        self._hidden_at: int | None = None
        """The place in `_open` of the outermost element that is not shown."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag in ("p", "li", "td", "th", "tr", "option") and self._open[-1:] == [tag]:
            self.handle_endtag(tag)
        is_hidden = tag in _UNSEEN or "hidden" in given or bool(_HIDDEN_STYLE.search(given.get("style", "")))
        is_hidden |= tag == "option" and "selected" not in given
        if tag not in _UNENDED:
            if is_hidden and self._hidden_at is None:
                self._hidden_at = len(self._open)
            self._open.append(tag)
        if is_hidden or self._hidden_at is not None:
            return
        if tag == "table":
            self.tables.append(_Table(self.text))
        elif tag == "tr" and self.tables:
            self._end_row()
        elif tag in ("td", "th") and self.tables:
            self.text = []
            self.tables[-1].cells.append(self.text)
        else:
            self.text.append(_break(tag) + _stand_in(tag, given))

    def handle_endtag(self, tag: str) -> None:
        was_hidden = self._hidden_at is not None
        if tag in self._open[-100:]:  # Browsers, too, look only so far for the element that a tag ends.
            while self._open.pop() != tag:
                pass
        if self._hidden_at is not None and self._hidden_at >= len(self._open):
            was_hidden, self._hidden_at = self._hidden_at == len(self._open), None
        if was_hidden:
            return
        if tag in ("tr", "table") and self.tables:
            self._end_row()
            if tag == "table":
                self.tables.pop()
        elif tag != "br":
            self.text.append(_break(tag))

    def handle_data(self, data: str) -> None:
        if self._hidden_at is None:
            self.text.append(data if "pre" in self._open[-5:] else re.sub(r"\s+", " ", data))

    def _end_row(self) -> None:
        table = self.tables[-1]
        self.text = table.around
        self.text.append(_LINE + table_row([_tidy(cell) for cell in table.cells]) + _LINE)
        table.cells = []


def _break(tag: str) -> str:
    return "\n" if tag == "br" else _PARAGRAPH if tag in _PARAGRAPHS else _LINE * (tag in _BLOCKS)


def _stand_in(tag: str, given: dict[str, str]) -> str:
    """What an element shows without holding it as text."""
    kind = given.get("type", "text").lower()
    if tag == "input" and kind in ("checkbox", "radio"):
        return " [x] " if "checked" in given else " [ ] "
    if tag == "input" and kind not in ("hidden", "password"):
        return f" {given.get('value', '')} "
    return "- " * (tag == "li")


def _tidy(pieces: list[str]) -> str:
    text = re.sub(r"(?<=[^ \n]) {2,}", " ", "".join(pieces))
    text = re.sub(
        rf" ?\n?[{_LINE}{_PARAGRAPH}][ {_LINE}{_PARAGRAPH}]*",
        lambda breaks: "\n\n" if _PARAGRAPH in breaks[0] else "\n",
        text,
    )
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" ?\n (?! )| \n", "\n", text)).strip(" \n")
