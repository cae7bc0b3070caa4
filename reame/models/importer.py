"""Pulls a repository that has only safetensors: download, convert, quantise, tidy up."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reame import _native
from reame.config.home import private_directory
from reame.errors import ModelError
from reame.host import usable_cores
from reame.models.convert import SETTINGS_FILES, Checkpoint
from reame.models.download import download, require_space
from reame.models.hub import Snapshot
from reame.models.progress import Progress
from reame.models.selection import choose
from reame.models.store import ModelStore

_SMALL_MODEL = 1_000_000_000  # With fewer parameters, 4 bits cost much quality and save little memory.
_F16_BYTES = 2
_QUANTIZE = "import sys; from reame._native import quantize; quantize(*sys.argv[1:4], int(sys.argv[4]))"


def import_checkpoint(
    store: ModelStore, snapshot: Snapshot, quant: str | None, progress: Progress
) -> tuple[Path, ...]:
    if quant:
        choose(store.repository, _native.quantizations(), quant)
    name = store.repository.partition("/")[2]
    workspace = store.workspace("safetensors")
    scratch = workspace / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)  # A killed process may have left one.
    private_directory(scratch)
    try:
        settings = [file for file in SETTINGS_FILES if file in snapshot.names]
        # Too small to be worth a bar each.
        for file, path in _download(snapshot, settings, workspace, Progress(visible=False)).items():
            private_directory((scratch / file).parent)
            path.replace(scratch / file)
        with _refusing(store.repository, workspace):
            checkpoint = Checkpoint(scratch)
            shard_names = checkpoint.shards
        quant = quant or ("Q8_0" if checkpoint.parameters < _SMALL_MODEL else "Q4_K_M")

        shards = _download(snapshot, shard_names, workspace, progress)
        require_space(workspace, checkpoint.parameters * _F16_BYTES)
        gguf = scratch / "f16"
        with (
            _refusing(store.repository, workspace),
            progress.step(f"Converting {name}", checkpoint.parameters) as step,
        ):
            checkpoint.write_gguf(shards, gguf, name, step.advance)
        if quant != "F16":
            with progress.step(f"Quantising to {quant}"):
                gguf = _quantize(gguf, quant, store.repository)
        parts = store.add(quant, snapshot.revision, {f"{name}-{quant}.gguf": gguf})
    finally:
        shutil.rmtree(scratch, ignore_errors=True)  # The weights stay for the next attempt.
    shutil.rmtree(workspace)
    return parts


def _download(snapshot: Snapshot, names: list[str], workspace: Path, progress: Progress) -> dict[str, Path]:
    return download([snapshot.file(name) for name in names], workspace, progress)


@contextmanager
def _refusing(repository: str, workspace: Path) -> Iterator[None]:
    """The checkpoint itself is at fault, so another attempt would have no use for its files."""
    try:
        yield
    except ModelError as error:
        shutil.rmtree(workspace)
        raise ModelError(f"cannot import {repository}: {error}") from error


def _quantize(source: Path, quant: str, repository: str) -> Path:
    """Runs in a process of its own, because llama.cpp takes minutes and Ctrl-C cannot interrupt it."""
    target = source.with_name("quantised")
    command = [sys.executable, "-c", _QUANTIZE, source.name, target.name, quant, str(usable_cores())]
    result = subprocess.run(command, cwd=source.parent, capture_output=True, text=True, errors="replace")
    if result.returncode:
        # llama.cpp reports a full disk as a mere stream error. Q8_0, the largest, takes 17/32 of F16.
        written = target.stat().st_size if target.exists() else 0
        require_space(source.parent.parent, source.stat().st_size * 17 // 32 - written)
        reason = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
        raise ModelError(f"cannot quantise {repository} to {quant}: {reason.removeprefix('RuntimeError: ')}")
    return target
