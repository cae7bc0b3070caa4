"""Word's docx, with its tracked changes accepted."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from reame.files import limits
from reame.files.documents.layout import Doubt, table_row
from reame.files.package import Package

# Deleted text, a second copy of each text box for old programs, and properties.
_UNSEEN = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_OFF = ("0", "false", "off")
_ROMAN = (("", "x", "xx", "xxx"), ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"))


def parts(data: bytes) -> Iterator[str | Doubt]:
    """Headers come first, as a letterhead does, and footers last. Each comes once."""
    package = Package(io.BytesIO(data), limits.UNPACKED_DOCUMENT_BYTES)
    reader = _Reader(_Numbering(package))
    names = (
        name
        for kind in ("header", "document", "footnotes", "endnotes", "footer")
        for name in sorted(package.parts)
        if re.fullmatch(rf"word/{kind}\d*\.xml", name)
    )
    texts = (re.sub(r"\n{3,}", "\n\n", reader.text(package.tree(name))).strip() for name in names)
    yield from dict.fromkeys(texts)
    if reader.has_embedded_file:
        yield Doubt("A file that is embedded in it was not read. Save it again in Word.")


class _Numbering:
    """The numbers of clauses and the bullets of lists, which are not stored as text."""

    def __init__(self, package: Package) -> None:
        tree = package.tree("word/numbering.xml")
        self._lists = {each.get("numId"): _value(each, "abstractNumId") for each in tree.iter("num")}
        self._levels = {
            (each.get("abstractNumId"), level.get("ilvl")): level
            for each in tree.iter("abstractNum")
            for level in each.iter("lvl")
        }
        styles = package.tree("word/styles.xml").iter("style")
        self._of_styles = {style.get("styleId"): style.find("pPr/numPr") for style in styles}
        self._counts: defaultdict[str | None, list[int]] = defaultdict(list)

    def label(self, paragraph: Element) -> str:
        own = paragraph.find("pPr/numPr")
        if (place := self._of_styles.get(_value(paragraph, "pPr/pStyle")) if own is None else own) is None:
            return ""
        name, depth = _value(place, "numId"), min(int(_value(place, "ilvl") or 0), 8)
        levels = [self._levels.get((self._lists.get(name), str(n)), Element("lvl")) for n in range(depth + 1)]
        if _value(levels[-1], "numFmt") == "bullet":
            return "- "
        counts = self._counts[name]
        counts[:] = [*counts, *[0] * 9][: depth + 1]
        counts[depth] += 1
        text = _value(levels[-1], "lvlText") or ""
        for number, (level, count) in enumerate(zip(levels, counts, strict=True), start=1):
            value = int(_value(level, "start") or 1) + max(count, 1) - 1
            text = text.replace(f"%{number}", _numeral(value, _value(level, "numFmt") or ""))
        return text and f"{text} "


class _Reader:
    def __init__(self, numbering: _Numbering) -> None:
        self._numbering = numbering
        self.has_embedded_file = False

    def text(self, element: Element) -> str:
        match element.tag:
            case "t":
                return element.text or ""
            case "p":
                return f"{self._numbering.label(element)}{self._within(element)}\n"
            case "tr":
                cells = (cell for child in element for cell in _outermost(child, "tc"))
                return table_row([self._within(cell).strip() for cell in cells]) + "\n"
            case "altChunk":
                self.has_embedded_file = True
            case "txbxContent":
                return f"\n{self._within(element)}"
            case "checkBox":
                return (
                    "[x]"
                    if _is_on(element, "checked" if len(element.findall("checked")) else "default")
                    else "[ ]"
                )
            case "r" if _is_on(element, "rPr/vanish"):
                return ""
        return "" if element.tag in _UNSEEN else _CHARACTERS.get(element.tag) or self._within(element)

    def _within(self, element: Element) -> str:
        return "".join(map(self.text, element))


def _outermost(element: Element, tag: str) -> list[Element]:
    return [element] if element.tag == tag else [each for child in element for each in _outermost(child, tag)]


def _value(element: Element, path: str) -> str | None:
    return None if (found := element.find(path)) is None else found.get("val", "1")


def _is_on(element: Element, path: str) -> bool:
    return _value(element, path) not in (None, *_OFF)


def _numeral(value: int, style: str) -> str:
    text = str(value)
    if style.endswith("Letter") and 0 < value <= 26:
        text = chr(ord("a") + value - 1)
    elif style.endswith("Roman") and 0 < value < 40:
        text = _ROMAN[0][value // 10] + _ROMAN[1][value % 10]
    return text.upper() if style.startswith("upper") else text
