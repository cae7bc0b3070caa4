"""Tells which model a name means, without loading it."""

import os
from contextlib import suppress
from pathlib import Path


def stored_name(model: str) -> str:
    """What `run` would call the model. Nothing is downloaded, and the file need not exist any more."""
    from reame.models.local import looks_like_path, split_name

    if _is_in_catalog(model):
        return model.lower()
    is_path = looks_like_path(model) or os.path.isfile(model)  # noqa: PTH113
    return split_name(Path(model).name)[0] if is_path else model


def source_of(name: str) -> str:
    """Equal for the names of one model."""
    from reame.models import CATALOG

    return next((entry.repository for entry in CATALOG if entry.name == name), name).lower()


def is_surely_model(word: str) -> bool:
    """A repository never is: its name could as well be a file's."""
    from reame.models.local import is_gguf

    if _is_in_catalog(word) or word.lower().endswith(".gguf"):
        return True
    with suppress(OSError):
        return is_gguf(Path(os.path.expanduser(word)))  # noqa: PTH111
    return False


def _is_in_catalog(model: str) -> bool:
    from reame.models import CATALOG

    return any(entry.name == model.lower() for entry in CATALOG)
