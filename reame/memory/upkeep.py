"""Inspecting and erasing what is on disk. It needs no model, and works beside running servers."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from reame.errors import StorageError
from reame.home import home
from reame.memory.entries import Totals
from reame.memory.erasures import Erasure, ErasureLog
from reame.memory.job_store import JobStore
from reame.memory.origin import Scope
from reame.memory.saved_sessions import SavedSessions
from reame.memory.store import BLOCKS_FOLDER, INDEX_FILE, Store
from reame.memory.usage import Savings


@dataclass(frozen=True)
class Verdict:
    checked: int
    removed: int
    """Damaged entries of the cache, which will be recomputed."""
    index_was_damaged: bool
    lost_sessions: list[str]


@dataclass(frozen=True)
class Upkeep:
    home: Path
    cache_directory: Path

    @classmethod
    def of(cls, cache_directory: Path | None) -> "Upkeep":
        return cls(home(), (cache_directory or home() / "cache").absolute())

    @property
    def erasures(self) -> ErasureLog:
        return ErasureLog(self.home, self.cache_directory)

    def models(self) -> set[str]:
        """The names under which anything is stored."""
        with suppress(StorageError), self._store() as store:
            return {name for table in store.tables for name in table.models()}
        return set()

    def contents(self) -> tuple[dict[str, Totals], dict[tuple[str, str], Savings]]:
        """The size of each kind of entry, and what each model and tenant has saved."""
        with self._store() as store:
            return {table.table: table.totals() for table in store.tables}, store.usage.read()

    def sessions(self) -> Totals:
        files = (path for path in (self.home / "sessions").glob("sess_*/**/*") if path.is_file())
        return Totals(len(SavedSessions(self.home).ids()), sum(path.stat().st_size for path in files), 0)

    def jobs(self) -> Totals:
        return JobStore(self.home).totals()

    def erase(self, scope: Scope) -> dict[str, int]:
        """Says how many entries of each kind went. Saved sessions and jobs go by their tags alone."""
        log, erased = self.erasures, Counter[str]()
        with suppress(StorageError), self._store() as store:
            store.database.check()  # Damage could hide entries. It drops the index, and with it the blocks.
        # Once before the log is written, as the disk may be full of just what is to go; and once after,
        # for what a server wrote in between. From then on, servers erase their own writes.
        with suppress(StorageError):
            erased.update(self._remove(scope, scrub=False))
        try:
            with _explained(f"Cannot tell running servers through {log.path}"):
                log.append(scope)
        finally:
            erased.update(self._remove(scope, scrub=True))
        return dict(erased)

    def verify(self) -> Verdict:
        with self._store() as store:
            try:
                store.database.check()
                index_was_damaged = False
            except StorageError:
                index_was_damaged = True
            checked, removed = map(sum, zip(*(table.verify() for table in store.tables), strict=True))
            store.blocks.remove_strays()

        saved, lost = SavedSessions(self.home), []
        for session_id in saved.ids():
            checked += 1
            try:
                saved.read(session_id)
            except StorageError:
                lost.append(session_id)
        return Verdict(checked, removed, index_was_damaged, lost)

    def _remove(self, scope: Scope, *, scrub: bool) -> dict[str, int]:
        with _explained(f"Cannot erase the sessions in {self.home}"):
            sessions = SavedSessions(self.home).erase(Erasure(scope, at=math.inf))
        with _explained(f"Cannot erase the batch jobs in {self.home}"):
            jobs = JobStore(self.home).erase(scope)
        with self._store() as store:
            erased = store.remove(scope)
            if scrub:
                store.scrub()
        return erased | {"sessions": sessions} | ({"jobs": jobs} if jobs else {})

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with _explained(f"Cannot use the cache in {self.cache_directory}"):
            # Looking at a cache that does not exist must not create one.
            exists = any((self.cache_directory / name).exists() for name in (INDEX_FILE, BLOCKS_FOLDER))
            with closing(Store(self.cache_directory if exists else None, budget=0)) as store:
                yield store


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"{what}: {error.strerror or error}.") from error
