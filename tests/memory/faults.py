"""Makes the writes under REAME_HOME fail, from a chosen one on."""

import errno
import itertools
import os
import sqlite3
import threading
from pathlib import Path

from reame.config import private_files
from reame.config.home import home


class Faults:
    """Writes are numbered from 0, and those in `failing` fail."""

    def __init__(self, patch, failing, code=errno.ENOSPC):
        self.failing = failing
        self.injected = 0
        self._numbers = itertools.count()
        self._code = code
        self._lock = threading.Lock()
        for name in ("mkdir", "replace", "touch", "unlink"):
            patch.setattr(Path, name, self._guarded(getattr(Path, name)))
        patch.setattr(os, "fsync", self._guarded(lambda _: None))
        patch.setattr(private_files, "open", self._open, raising=False)
        patch.setattr(sqlite3, "connect", self._connector(sqlite3.connect))

    def strikes(self):
        with self._lock:
            strikes = next(self._numbers) in self.failing
            self.injected += strikes
            return strikes

    def _error(self):
        return OSError(self._code, os.strerror(self._code))

    def _guarded(self, function):
        def guarded(target, *arguments, **options):
            is_write = not isinstance(target, Path) or (
                target.is_relative_to(home()) and target.exists() != (function.__name__ in ("mkdir", "touch"))
            )
            if is_write and self.strikes():
                raise self._error()
            return function(target, *arguments, **options)

        return guarded

    def _open(self, *arguments, **options):
        file = open(*arguments, **options)  # noqa: PTH123, SIM115 (it stands in for `open`)
        if self.strikes():
            write = file.write

            def tear(content):
                write(content[: len(content) // 2])
                raise self._error()

            file.write = tear
        return file

    def _connector(self, connect):
        faults = self
        message = (
            "database or disk is full"
            if self._code == errno.ENOSPC
            else "attempt to write a readonly database"
        )

        class Connection(sqlite3.Connection):
            def execute(self, sql, *parameters):
                if sql.startswith(("VACUUM", "PRAGMA wal_", "PRAGMA journal_")) and faults.strikes():
                    raise sqlite3.OperationalError(message)
                # No power is cut here, and syncing would take most of the time.
                return super().execute(sql.replace("synchronous=NORMAL", "synchronous=OFF"), *parameters)

            def executescript(self, script):
                if faults.strikes():
                    raise sqlite3.OperationalError(message)
                return super().executescript(script)

            def __exit__(self, error, *rest):  # The commit.
                if error is None and faults.strikes():
                    self.rollback()
                    raise sqlite3.OperationalError(message)
                return super().__exit__(error, *rest)

        def connect_faultily(name, *arguments, **options):
            return connect(
                name, *arguments, **options | ({} if name == ":memory:" else {"factory": Connection})
            )

        return connect_faultily
