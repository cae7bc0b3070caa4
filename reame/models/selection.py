"""Which of a repository's GGUF files make up the model that was asked for."""

import re
from collections import Counter
from collections.abc import Collection

from reame.errors import ModelError
from reame.models.local import split_name

# A fair trade of size for quality comes first, then ever larger files.
_PREFERRED = ("Q4_K_M", "UD-Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q5_0", "Q6_K", "Q8_0", "F16", "BF16")
_QUANT = re.compile(
    r"(?<![A-Z0-9])(?:UD-)?(?:[IT]?Q\d(?:_[A-Z0-9]{1,3})+|(?:BF|FP?)(?:16|32)|MXFP4(?:_MOE)?)(?![A-Z0-9])"
)
# Draft heads, vision projectors and importance matrices are named like models, but cannot run alone.
_COMPANION = re.compile(r"(?:^|/)(?:mtp|imatrix)[-_./]|mmproj|imatrix\.gguf$", re.IGNORECASE)


def preferred(quants: Collection[str]) -> str | None:
    return next((quant for quant in _PREFERRED if quant in quants), None)


def gguf_models(files: Collection[str]) -> dict[str, list[str]]:
    """The parts of each model, by its quantisation, or by its stem where that would not tell it apart."""
    models: dict[str, list[str]] = {}
    # Where a model comes both whole and split, the whole file has the shorter name, and wins.
    for file in sorted(files, key=len, reverse=True):
        if file.endswith(".gguf") and not _COMPANION.search(file):
            stem, parts = split_name(file)
            models[stem.upper()] = parts
    quants = {stem: (_QUANT.findall(stem) or [stem])[-1].replace("FP16", "F16") for stem in models}
    uses = Counter(quants.values())
    return {quant if uses[quant] == 1 else stem: models[stem] for stem, quant in quants.items()}


def choose(repository: str, available: Collection[str], quant: str | None) -> str:
    """The quantisation that was asked for, or a good one of those available."""
    choices = ", ".join(sorted(available))
    if quant is None:
        quant = next(iter(available)) if len(available) == 1 else preferred(available)
        if quant is None:
            raise ModelError(f"{repository} has several models; pull one with --quant: {choices}")
    if quant not in available:
        raise ModelError(f"{repository} is not available as {quant}; choose from {choices}")
    return quant
