"""Which of a repository's GGUF files make up the model that was asked for."""

import re
from collections import Counter
from collections.abc import Collection

from reame.errors import ModelError
from reame.models.local import split_name

# A fair trade of size for quality comes first, then ever larger files.
_PREFERRED = (
    *("Q4_K_M", "UD-Q4_K_M", "Q4_K", "Q4_K_S", "Q4_0", "Q4"),
    *("Q5_K_M", "Q5_K", "Q5_0", "Q5", "Q6_K", "Q6", "Q8_0", "Q8", "F16", "BF16"),
)
_QUANT = re.compile(
    r"(?<![A-Z0-9])(?:UD-)?(?:[IT]?Q\d(?:_[A-Z0-9]{1,3})*|(?:BF|FP?)(?:16|32)|MXFP4(?:_MOE)?)(?![A-Z0-9])"
)
_COMPANION = re.compile(
    r"(?:^|/)(?:mtp|eagle3|dflash2?|dspark|lilicorr|imatrix)[-_./]|mmproj|imatrix\.gguf$", re.IGNORECASE
)


def is_companion(file: str) -> bool:
    """Draft heads, vision projectors and importance matrices are named like models, but cannot run alone."""
    return bool(_COMPANION.search(file))


def preferred(quants: Collection[str]) -> str | None:
    return next((quant for quant in _PREFERRED if quant in quants), None)


def gguf_models(files: Collection[str], asked: str | None = None) -> dict[str, list[str]]:
    """The parts of each model, by its quantisation. By its stem if that was asked, or must tell it apart."""
    models: dict[str, list[str]] = {}
    # Where a model comes both whole and split, the whole file has the shorter name, and wins.
    for file in sorted(files, key=len, reverse=True):
        if file.endswith(".gguf") and not is_companion(file):
            stem, parts = split_name(file)
            models[stem.upper()] = parts
    quants = {stem: (_QUANT.findall(stem) or [stem])[-1].replace("FP16", "F16") for stem in models}
    uses = Counter(quants.values())
    return {
        quant if uses[quant] == 1 and stem != asked else stem: models[stem] for stem, quant in quants.items()
    }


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
