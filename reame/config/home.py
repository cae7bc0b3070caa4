"""Where Reame keeps its state."""

import os
from pathlib import Path


def home() -> Path:
    """The folder that `REAME_HOME` names, or `~/.reame`. It may not exist yet."""
    return Path(os.environ.get("REAME_HOME") or "~/.reame").expanduser().absolute()


def private_directory(path: Path) -> Path:
    """Creates `path` and its missing parents, readable by the owner alone.

    A folder that already exists keeps the permissions that its owner gave it.
    """
    # mkdir(parents=True) would give the parents the default mode.
    if not path.parent.exists():
        private_directory(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    return path
