"""What the disk under a path allows."""

from pathlib import Path

import psutil

_REMOTE = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "afs", "9p", "virtiofs", "vboxsf"),
    *("ceph", "glusterfs", "lustre", "gpfs", "beegfs", "ocfs2", "gfs2", "fuse", "macfuse"),
}


def is_remote(path: Path) -> bool:
    """Whether another machine may have it too. FUSE counts, since it can stand for anything."""
    real = path.resolve()
    mounts = [each for each in psutil.disk_partitions(all=True) if real.is_relative_to(each.mountpoint)]
    # Of two at one place, the later hides the earlier.
    nearest = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    return nearest is not None and nearest.fstype.partition(".")[0] in _REMOTE


def journal_pragmas(path: Path | None) -> list[str]:
    """For an SQLite database. Its write-ahead log needs shared memory, which two machines do not have."""
    mode, syncing = ("DELETE", "FULL") if path and is_remote(path) else ("WAL", "NORMAL")
    return [f"journal_mode = {mode}", f"synchronous = {syncing}", "checkpoint_fullfsync = ON"]
