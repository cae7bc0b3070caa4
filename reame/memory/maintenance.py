"""Inspecting and erasing what is on disk. It needs no model, and works beside running servers."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from reame.config.home import home
from reame.counters.savings import Savings
from reame.errors import StorageError
from reame.memory.cache import BLOCKS_FOLDER, INDEX_FILE, STATES_FOLDER, Cache
from reame.memory.erasure.log import Erasure, ErasureLog
from reame.memory.erasure.registry import UserData, open_user_data
from reame.memory.index.table import Totals
from reame.memory.ownership import Scope, hash_tag


@dataclass(frozen=True)
class Verdict:
    checked: int
    removed: int
    """Damaged entries of the cache, which will be recomputed."""
    index_was_damaged: bool
    lost: dict[str, list[str]]
    """The names of users' data that cannot be read, under the title of each kind that has any."""


@dataclass(frozen=True)
class Maintenance:
    home: Path
    cache_directory: Path

    @classmethod
    def of(cls, cache_directory: Path | None) -> "Maintenance":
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

    def user_data(self) -> dict[str, UserData]:
        return open_user_data(self.home)

    def erase(self, scope: Scope) -> dict[str, int]:
        """Says how many entries of each kind went. Users' data goes by its tags alone."""
        erasure, erased = Erasure(scope, at=math.inf), Counter[str]()
        try:  # Dependents go first, since only the data that they came from can name them.
            for dependent in {
                each for data in self.user_data().values() for each in data.dependents(erasure)
            }:
                erased.update(self._erase(dependent))
        finally:
            erased.update(self._erase(scope))
        return dict(erased)

    def drop_cached(self, tags: Iterable[str], tenant: str) -> None:
        """From the disk's cache alone. It goes before deleting what the entries were computed from, since
        a crash between that and the erasure would leave nothing that leads to them."""
        with suppress(StorageError), self._store() as store:
            for tag in tags:
                store.erase(Scope(tenant=tenant, tag=hash_tag(tag)))

    def verify(self) -> Verdict:
        with self._store() as store:
            try:
                store.database.check()
                index_was_damaged = False
            except StorageError:
                index_was_damaged = True
            checked, removed = map(sum, zip(*(table.verify() for table in store.tables), strict=True))
            store.remove_strays()

        lost = {}
        for data in self.user_data().values():
            readable = data.verify()
            checked += len(readable)
            if names := [name for name, is_sound in readable.items() if not is_sound]:
                lost[data.title] = names
        return Verdict(checked, removed, index_was_damaged, lost)

    def _erase(self, scope: Scope) -> Counter[str]:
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
        return erased

    def _remove(self, scope: Scope, *, scrub: bool) -> dict[str, int]:
        counts = {}
        for kind, data in self.user_data().items():
            with _explained(f"Cannot erase the {data.title} in {self.home}"):
                if (count := data.erase(scope)) or data.counted_when_none:
                    counts[kind] = count
        with self._store() as store:
            erased = store.remove(scope)
            if scrub:
                store.scrub()
        return erased | counts

    @contextmanager
    def _store(self) -> Iterator[Cache]:
        with _explained(f"Cannot use the cache in {self.cache_directory}"):
            # Looking at a cache that does not exist must not create one.
            names = (INDEX_FILE, BLOCKS_FOLDER, STATES_FOLDER)
            exists = any((self.cache_directory / name).exists() for name in names)
            with closing(Cache(self.cache_directory if exists else None, budget=0)) as store:
                yield store


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"{what}: {error.strerror or error}.") from error
