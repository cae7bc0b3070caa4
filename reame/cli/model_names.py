"""Tells which model a name means, without loading it."""

import os
from pathlib import Path


def stored_name(model: str) -> str:
    """What `run` would call the model. Nothing is downloaded, and the file need not exist any more."""
    from reame.models import CATALOG
    from reame.models.local import split_name

    if any(entry.name == model.lower() for entry in CATALOG):
        return model.lower()
    is_path = model.lower().endswith(".gguf") or model.startswith(("/", ".", "~")) or os.path.isfile(model)  # noqa: PTH113
    return split_name(Path(model).name)[0] if is_path else model


def source_of(name: str) -> str:
    """Equal for the names of one model."""
    from reame.models import CATALOG

    return next((entry.repository for entry in CATALOG if entry.name == name), name).lower()
