"""Writes the files that only repeat, for type checkers, what is declared elsewhere.

Usage: python -m scripts.generate [--check]
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from reame.request.options import Options, incompatible_with
from reame.request.sampling import accepted_types

# Makes pybind11's signatures strict enough for mypy, and the same under every version of Python.
_STUB_EDITS = {
    r"typing\.SupportsInt \| typing\.SupportsIndex": "int",
    r"typing\.SupportsFloat \| typing\.SupportsIndex": "float",
    r"collections\.abc\.Buffer": "typing_extensions.Buffer",
    r"types\.CapsuleType": "typing_extensions.CapsuleType",
    r"Callable(?!\[)": "Callable[..., object]",
    r"-> list:": "-> list[typing.Any]:",
    r"\*\*kwargs(?!:)": "**kwargs: object",
    r": typing\.ClassVar\[\w+\].*": " = ...",  # An enum's member.
    r" +@classmethod\n +def __new__\(cls, value\):\s+\.\.\.\n": "",
    r"__all__.*\n": "",
    r"from __future__ import annotations": "import typing_extensions",
}


def native_stub() -> str:
    with tempfile.TemporaryDirectory() as folder:
        stubgen = [sys.executable, "-m", "pybind11_stubgen", "reame._native", "--output-dir", folder]
        subprocess.run([*stubgen, "--exit-code", "--enum-class-locations=.*:reame._native"], check=True)
        stub = Path(folder, "reame/_native.pyi").read_text(encoding="utf-8")
    for pattern, replacement in _STUB_EDITS.items():
        stub = re.sub(pattern, replacement, stub)
    return f"# Generated from csrc/bindings by `make format`.\n{stub}"


def keywords() -> str:
    types = accepted_types(Options)
    not_for_labels = {"labels", *incompatible_with("labels")}

    def members(names: Iterable[str]) -> str:
        lines = "".join(f"    {name}: {types[name] | None}\n" for name in names)
        return re.sub(r"(\w+\.)+(?=\w)", "", lines)  # The imports below stand for the modules' names.

    return f'''# Generated from `Options` by `make format`.
"""The options of a request, for editors and type checkers. `Options` checks their values."""
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Optional, TypedDict, Union
from pydantic import BaseModel
class LabelKeywords(TypedDict, total=False):
    """Those that go with labels."""
{members(name for name in types if name not in not_for_labels)}
class Keywords(LabelKeywords, total=False):
{members(name for name in types if name in not_for_labels)}'''


GENERATED: dict[str, Callable[[], str]] = {
    "reame/_native.pyi": native_stub,
    "reame/request/keywords.py": keywords,
}


def current_text(name: str) -> str:
    text = GENERATED[name]()
    for action in (["check", "--fix-only"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *action, "--quiet", "--stdin-filename", name]
        text = subprocess.run(ruff, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is stale")
    check = parser.parse_args().check
    for name in GENERATED:
        text = current_text(name)
        if not check:
            Path(name).write_text(text, encoding="utf-8")
        elif Path(name).read_text(encoding="utf-8") != text:
            sys.exit(f"{name} is out of date. Run `make format`.")


if __name__ == "__main__":
    main()
