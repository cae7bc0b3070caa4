"""Downloads that resume and are checked.

huggingface_hub's own download starts from nothing in each process, and checks only the size.
"""

import hashlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from reame.errors import ModelError
from reame.models.hub import Interrupted, RemoteFile, wait
from reame.models.progress import Progress, Step

_PAUSES = (0.5, 1, 2, 4, 8)  # Seconds before each further try, while none gets any further.
_READ_BYTES = 1 << 20


def download(files: Sequence[RemoteFile], workspace: Path, progress: Progress) -> dict[str, Path]:
    """Fetches what `workspace` still lacks of `files`. Returns the checked copies, by name."""
    paths = {file.name: workspace / _content_key(file) for file in files}
    require_space(workspace, sum(max(0, (file.size or 0) - _size(paths[file.name])) for file in files))
    for file in files:
        _fetch(file, paths[file.name], progress)
    return paths


def require_space(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise ModelError(
            f"not enough disk space in {folder.parent}: {needed / 1e6:,.0f} MB needed, "
            f"{free / 1e6:,.0f} MB free"
        )


def matches(path: Path, file: RemoteFile) -> bool:
    """Whether the file on disk has the hub's size and hash, as far as the hub gives them."""
    if not path.is_file() or file.size not in (None, _size(path)):
        return False
    if re.fullmatch("[0-9a-f]{64}", file.etag or ""):
        digest = hashlib.sha256()
    elif re.fullmatch("[0-9a-f]{40}", file.etag or ""):
        digest = hashlib.sha1(b"blob %d\0" % _size(path), usedforsecurity=False)
    else:
        return True
    with path.open("rb") as content:
        while chunk := content.read(_READ_BYTES):
            digest.update(chunk)
    return digest.hexdigest() == file.etag


def _content_key(file: RemoteFile) -> str:
    """Changes when the file does, so that the halves of two versions are never joined."""
    return hashlib.sha256(f"{file.name} {file.etag or file.url}".encode()).hexdigest()


def _fetch(file: RemoteFile, path: Path, progress: Progress) -> None:
    if file.size is None:  # Nothing could tell an earlier attempt's whole file from half of one.
        path.unlink(missing_ok=True)
    for _ in range(2):  # What an earlier attempt left may be damaged, so start afresh once.
        with progress.step(f"Downloading {file.name}", file.size, in_bytes=True) as step:
            _transfer(file, path, step)
            if matches(path, file):
                return
        path.unlink()
    raise ModelError(f"{file.name} of {file.repository} arrived damaged twice: it differs from the hub's")


def _transfer(file: RemoteFile, path: Path, step: Step) -> None:
    pauses, furthest = iter(_PAUSES), _size(path)
    while True:
        try:
            return _append(file, path, step)
        except Interrupted as error:
            if _size(path) > furthest:
                pauses, furthest = iter(_PAUSES), _size(path)
            if (pause := next(pauses, None)) is None:
                raise ModelError(f"{error}; the next pull resumes where this one stopped") from error
            wait(max(pause, error.retry_after or 0))


def _append(file: RemoteFile, path: Path, step: Step) -> None:
    with path.open("ab") as output:
        if file.size is not None and output.tell() >= file.size:
            return
        with file.open(output.tell()) as (start, chunks):
            output.truncate(start)
            step.restart(start)
            for chunk in chunks:
                output.write(chunk)
                step.advance(len(chunk))
    if file.size is not None and _size(path) < file.size:
        raise Interrupted(f"cannot download {file.repository}: {file.name} ended early")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
