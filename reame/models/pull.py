"""Brings a model from the hub into the store."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from reame.config.home import private_directory
from reame.errors import ModelError
from reame.models.download import download, matches
from reame.models.hub import Snapshot
from reame.models.local import is_gguf
from reame.models.progress import Progress
from reame.models.selection import choose, gguf_models
from reame.models.store import DRAFTER, ModelStore


def pull(store: ModelStore, quant: str | None, drafter: str | None, show_progress: bool) -> tuple[Path, ...]:
    """Returns the model's parts. Of several processes, one does the work and the others wait for it."""
    progress = Progress(show_progress)
    snapshot = Snapshot(store.repository)  # First, so that a mistyped name leaves no folder behind.
    with _locked(store, progress):
        if parts := store.find(quant):
            return parts
        if models := gguf_models(snapshot.names, quant):
            quant = choose(store.repository, models, quant)
            # The drafter goes first, since nothing more is pulled once the model is here.
            if drafter and drafter in snapshot.names and not store.find(DRAFTER):
                _pull_gguf(store, snapshot, DRAFTER, [drafter], progress)
            return _pull_gguf(store, snapshot, quant, models[quant], progress)
        if not snapshot.names.isdisjoint({"model.safetensors", "model.safetensors.index.json"}):
            from reame.models.importer import import_checkpoint  # Only converting needs numpy and gguf.

            return import_checkpoint(store, snapshot, quant, progress)
    raise ModelError(f"{store.repository} has neither a GGUF model nor safetensors weights")


@contextmanager
def _locked(store: ModelStore, progress: Progress) -> Iterator[None]:
    private_directory(store.folder)
    lock = FileLock(store.lock_file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        with progress.step(f"Waiting for another pull of {store.repository}"):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _pull_gguf(
    store: ModelStore, snapshot: Snapshot, quant: str, names: list[str], progress: Progress
) -> tuple[Path, ...]:
    files = [snapshot.file(name) for name in names]
    # Good parts may be in place already: one of several was deleted, or the record was lost.
    needed = [file for file in files if not matches(store.folder / file.name, file)]
    workspace = store.workspace(quant)
    paths = {name: store.folder / name for name in names} | download(needed, workspace, progress)
    for name, path in paths.items():
        if not is_gguf(path):
            shutil.rmtree(workspace)
            raise ModelError(f"{name} of {store.repository} is not a GGUF file")
    parts = store.add(quant, snapshot.revision, paths)
    shutil.rmtree(workspace)
    return parts
