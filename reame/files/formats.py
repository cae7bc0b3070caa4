"""Tells a file's format by its content, since names mislead."""

import re
import zipfile
from enum import Enum, auto
from typing import IO

from reame.errors import RequestError

HEAD_BYTES = 1 << 14


class Format(Enum):
    TEXT = auto()
    HTML = auto()
    MAIL = auto()
    PDF = auto()
    PICTURE = auto()
    WORD = auto()
    XLSX = auto()
    ODS = auto()
    XLS = auto()
    """Or xlsb: the binary workbooks."""


WORKBOOKS = (Format.XLSX, Format.ODS, Format.XLS)

# PNG, JPEG, GIF, TIFF, WebP and BMP.
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0{4}", re.DOTALL)
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_HTML = re.compile(r"\s*(<\?xml[^>]*>\s*|<!--[^>]*>\s*)*<(!doctype\s+html|html|head|body|meta|table)\b", re.I)
_HEADERS = re.compile(r"(From .*\n)?([\w-]+:.*\n([ \t].*\n)*)+")
# A letter that was pasted into a text file has From and Subject too, and perhaps "Received: 5 March".
_OF_MAIL = re.compile(r"^(MIME-Version:|Content-Type: *\w+/|Message-ID:\s*<)", re.IGNORECASE | re.MULTILINE)
_BY_SUFFIX = {".pdf": Format.PDF, ".eml": Format.MAIL, ".html": Format.HTML, ".htm": Format.HTML}
_PARTS = {"word/document.xml": Format.WORD, "word/document2.xml": Format.WORD}
_PARTS |= {"xl/workbook.xml": Format.XLSX, "xl/workbook.bin": Format.XLS}


def format_of(file: IO[bytes], name: str) -> Format:
    """The name decides only where the content leaves it open."""
    head, suffix = file.read(HEAD_BYTES), name[name.rfind(".") :].lower()
    file.seek(0)
    if head.lstrip().startswith(b"%PDF-"):
        return Format.PDF
    if _PICTURE.match(head):
        return Format.PICTURE
    if head.startswith(b"PK\x03\x04"):
        return _packed_format(file)
    if head.startswith(_OLD_OFFICE):
        if suffix in (".doc", ".ppt", ".msg", ".docx"):
            raise RequestError("It is an old or encrypted Office file. Save it as docx, eml or PDF.")
        return Format.XLS
    start = head.replace(b"\0", b"").decode("ascii", errors="ignore")  # The same in every encoding.
    if start.startswith("{\\rtf"):
        raise RequestError("It is RTF. Save it as docx or PDF.")
    if start.startswith("<?xml") and "<Workbook" in start and "office:spreadsheet" in start:
        raise RequestError("It is a workbook in Excel 2003's XML. Save it as xlsx or CSV.")
    if _HTML.match(start):
        return Format.HTML
    if (headers := _HEADERS.match(start)) and _OF_MAIL.search(headers[0]):
        return Format.MAIL
    return _BY_SUFFIX.get(suffix, Format.TEXT)


def _packed_format(file: IO[bytes]) -> Format:
    try:
        with zipfile.ZipFile(file) as archive:
            names = {name.lower().replace("\\", "/") for name in archive.namelist()}
            kind = archive.open("mimetype").read(100) if "mimetype" in archive.namelist() else b""
    except Exception:  # A damaged archive raises whatever zipfile or zlib runs into.
        raise RequestError("It is damaged or cut short. Save it again.") from None
    finally:
        file.seek(0)
    if b"opendocument.spreadsheet" in kind:
        return Format.ODS
    if found := [format for part, format in _PARTS.items() if part in names]:
        return found[0]
    raise RequestError(
        "It is an archive, or of a kind that Reame does not read. Unpack it, or save it as PDF."
    )
