"""From what a user calls a model to its files."""

import difflib
import errno
import os
import re
from pathlib import Path

from reame.errors import ModelError
from reame.models.catalog import CATALOG, CatalogEntry
from reame.models.local import LocalModel, looks_like_path, open_local
from reame.models.store import DRAFTER, ModelStore

_ENTRIES = {entry.name: entry for entry in CATALOG}
_REPOSITORY = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)


def resolve(model: str, *, quant: str | None = None, progress: bool = False) -> LocalModel:
    """Finds a catalog name, a Hugging Face repository or a GGUF path, and pulls it if need be.

    A model that is already here is returned without touching the network. `progress` draws on stderr.
    """
    try:
        return _resolve(model, quant.upper() if quant else None, progress)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise ModelError(f"the disk is full: free some space, then pull {model} again") from error
        raise ModelError(f"cannot use {error.filename or model}: {error.strerror or error}") from error


def is_pulled(entry: CatalogEntry) -> bool:
    return ModelStore(entry.repository).find(entry.quant) is not None


def _resolve(model: str, quant: str | None, progress: bool) -> LocalModel:
    if entry := _ENTRIES.get(model.lower()):
        return _from_hub(entry.name, entry.repository, quant or entry.quant, progress, entry.drafter)

    path = Path(os.path.expanduser(model))  # noqa: PTH111 (Path.expanduser raises for an unknown user.)
    if model and (path.exists() or looks_like_path(model)):
        local = open_local(path)
        if quant:
            raise ModelError(f"{model} is a local file, so its quantisation cannot be chosen")
        return local

    if _REPOSITORY.fullmatch(model):
        return _from_hub(model, model, quant, progress)

    nearest = difflib.get_close_matches(model.lower(), _ENTRIES, n=1)
    raise ModelError(
        f"unknown model {model!r}"
        + (f"; did you mean {nearest[0]}?" if nearest else ".")
        + " Give a name from `reame list`, a Hugging Face repository (owner/name) or the path of a GGUF file"
    )


def _from_hub(
    name: str, repository: str, quant: str | None, progress: bool, drafter: str | None = None
) -> LocalModel:
    store = ModelStore(repository)
    parts = store.find(quant)
    if parts is None:
        from reame.models.pull import pull  # Its libraries are slow to import, and rarely needed.

        parts = pull(store, quant, drafter, progress)
    head = store.find(DRAFTER) if drafter else None
    return LocalModel(name, parts[0], parts, head[0] if head else None)
