"""The zip archive of XML parts that docx, xlsx and ods files are."""

import zipfile
from functools import cache
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, parse

from reame.files import limits


class Package:
    def __init__(self, file: Path | IO[bytes], limit: int) -> None:
        self._archive = zipfile.ZipFile(file)
        self.parts = {info.filename.lower().replace("\\", "/"): info for info in self._archive.infolist()}
        # zipfile stops at the size that an entry declares, so a false one gains nothing.
        size = sum(info.file_size for name, info in self.parts.items() if name.endswith((".xml", ".bin")))
        limits.check_size(size, limit, "Its unpacked size")

    def open(self, name: str) -> IO[bytes]:
        return self._archive.open(self.parts[name.lower()])

    def tree(self, name: str) -> Element:
        """With no namespaces, which differ between writers. A part that is absent is empty."""
        if name.lower() not in self.parts:
            return Element("absent")
        root = parse(self.open(name)).getroot()
        for element in root.iter():
            element.tag = local(element.tag)
            element.attrib = {local(key): value for key, value in element.items()}
        return root


@cache
def local(name: str) -> str:
    """A tag's or an attribute's name without its namespace."""
    return name.rpartition("}")[2]
