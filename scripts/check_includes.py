"""Fails if a file in csrc/ includes what its folder may not. Usage: python -m scripts.check_includes"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ("kernels", "model", "prefix", "sampling", "draft", "engine", "bindings")
"""A folder may include itself, and those before it."""
LLAMA_LAYERS = ("kernels", "model")
"""Only these may include the headers of llama.cpp and ggml."""

_INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')
# The other headers of llama.cpp's `common` have plain names. The compiler finds them for model/ alone.
_LLAMA_HEADER = re.compile(r"(.*/)?(llama|ggml|gguf)[\w-]*\.h")


def violations(csrc: Path) -> Iterator[str]:
    for path in sorted(path for path in csrc.rglob("*") if path.suffix in (".h", ".cpp")):
        layer = path.relative_to(csrc).parts[0]
        if layer not in LAYERS:
            yield f"{path}: {layer} is not one of the layers in scripts/check_includes.py"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if (found := _INCLUDE.match(line)) and not _may_include(layer, *found.groups()):
                yield f"{path}:{number}: {layer}/ may not include {found[2]}"


def _may_include(layer: str, bracket: str, header: str) -> bool:
    folder = header.partition("/")[0]
    if bracket == '"' or folder in LAYERS:
        return folder in LAYERS[: LAYERS.index(layer) + 1] and ".." not in header
    return layer in LLAMA_LAYERS or not _LLAMA_HEADER.fullmatch(header)


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path("csrc"))) or None)
