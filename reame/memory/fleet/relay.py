"""Carries the forgetting of a tag from one node to the store, and on to every other node."""

import json
import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from reame.config.home import private_directory
from reame.config.private_files import replace_durably
from reame.errors import StorageError
from reame.memory.erasure.log import Erasure, ErasureLog
from reame.memory.erasure.registry import open_user_data
from reame.memory.fleet.connection import FAILURES, Connection, reason_of
from reame.memory.fleet.keyspace import TAGS_END, Kind, tags_of
from reame.memory.ownership import ANYONE, Scope, digest

_VERSION = 1
_LOG_ERASURES = 100_000
_BATCH = 1000
_START = b"0"
_PLACE = re.compile(r"\d{1,19}(-\d{1,19})?")
_REDONE_ERASURES = 1000
# XDEL only marks an entry, whose bytes would stay in memory and in every snapshot. So the rest are written
# anew, in one step that no other node's writing or erasing can come between.
_REWRITE = """
    for _, place in ipairs(ARGV) do redis.call("XDEL", KEYS[1], place) end
    local kept, lifetime = redis.call("XRANGE", KEYS[1], "-", "+"), redis.call("PTTL", KEYS[1])
    redis.call("DEL", KEYS[1])
    for _, entry in ipairs(kept) do redis.call("XADD", KEYS[1], entry[1], unpack(entry[2])) end
    redis.call("PEXPIRE", KEYS[1], lifetime)
"""


class _Progress(NamedTuple):
    sent: int = 0
    """An offset in this home's log."""
    heard: str = "0"
    """An id in the store's."""
    run: str = ""
    """Changes when the store starts."""


class Relay:
    """Between one home's log of erasures and the store's. It remembers how far it has come in each."""

    def __init__(self, link: Connection, log: ErasureLog, home: Path) -> None:
        self._link = link
        self._log = log
        self._home = home
        self._name = f"{link.entries.prefix}:erasures"
        self._path = home / "arca" / f"{digest(link.place, self._name)[:16].hex()}.json"
        self.erased = 0
        """How many entries it has taken from the store, on whichever thread."""

    def catch_up(self) -> int:
        """Returns how many entries went from the store. What a failure leaves undone, the next call does."""
        with FileLock(private_directory(self._path.parent) / "lock", mode=0o600):
            before, run = self._recall(), str(self._link.client.info("server")["run_id"])
            erasures, sent = self._log.read_from(before.sent)
            ours = {each.scope: each.at for each in erasures if each.scope.tag and not each.relayed}
            # A store that has crashed starts from its last snapshot, with what was erased since.
            undone = self._log.read_from(0)[0][-_REDONE_ERASURES:] if run != before.run else []
            erased = self.sweep(ours.keys() | {each.scope for each in undone if each.scope.tag})
            self.erased += erased
            own, heard = {self._announce(*each) for each in ours.items()}, before.heard
            for place, fields in self._link.read_fields(self._name, heard.encode()):
                heard = place.decode()
                if place not in own and (scope := self._scope_in(fields.get(b"entry", b""))):
                    self._adopt(Erasure(scope, self._time_in(fields), relayed=True))
            if (after := _Progress(sent, heard, run)) != before:
                replace_durably(self._path, json.dumps({"version": _VERSION, **after._asdict()}).encode())
        return erased

    def catch_up_now(self) -> int:
        """For a caller who must know that it is done."""
        try:
            return self.catch_up()
        except FAILURES as error:
            raise StorageError(
                f"It is erased here, but not in ARCA at {self._link.place} ({reason_of(error)}). "
                "That is done when this node next reaches the store."
            ) from None

    def sweep(self, scopes: Collection[Scope]) -> int:
        """Reads the tags of every entry. An index of them could be evicted, and leave its entries behind."""
        client, erased = self._link.client, 0
        for tenant in {scope.tenant for scope in scopes}:
            doomed = {ANYONE, *(scope.tag for scope in scopes if scope.tenant == tenant)}
            for names in (*self._names(tenant, "block"), *self._names(tenant, "reply")):
                pipe = client.pipeline(transaction=False)
                for name in names:
                    pipe.getrange(name, 0, TAGS_END)
                starts = zip(names, pipe.execute(), strict=True)
                if tagged := [name for name, start in starts if doomed & tags_of(start)]:
                    erased += client.unlink(*tagged)
                    client.unlink(*(_renamed(name, "states") for name in tagged))
            for names in self._names(tenant, "start"):
                self._drop_dangling(names)
            for name in (name for names in self._names(tenant, "archive") for name in names):
                erased += self._rewrite(name.decode(), doomed)
        return erased

    def _drop_dangling(self, starts: list[bytes]) -> None:
        """A pointer has no tags, and its name would confirm a guess at the text of the block that is gone."""
        client = self._link.client
        pipe = client.pipeline(transaction=False)
        for name, key in zip(starts, client.mget(starts), strict=True):
            pipe.exists(_renamed(name, "block", key))
        if dangling := [name for name, exists in zip(starts, pipe.execute(), strict=True) if not exists]:
            client.unlink(*dangling)

    def _adopt(self, erasure: Erasure) -> None:
        """Users' data goes first. No engine may be running, and one that is could fill its cache from it."""
        user_data = open_user_data(self._home).values()
        for dependent in {each for data in user_data for each in data.dependents(erasure)}:
            self._log.append(dependent, erasure.at, relayed=True)
        try:
            for data in user_data:
                data.catch_up(erasure)
        finally:
            self._log.append(erasure.scope, erasure.at, relayed=True)

    def _rewrite(self, name: str, doomed: Collection[str | None]) -> int:
        places = [
            at for at, entry in self._link.read_log(name, _START) if not tags_of(entry).isdisjoint(doomed)
        ]
        if places:
            self._link.client.eval(_REWRITE, 1, name, *places)
        return len(places)

    def _names(self, tenant: str | None, kind: Kind) -> Iterator[list[bytes]]:
        names = self._link.client.scan_iter(self._link.entries.pattern(tenant, kind), count=_BATCH)
        return iter(lambda: list(islice(names, _BATCH)), [])

    def _announce(self, scope: Scope, at: float) -> object:
        """Its time is told by the store's clock, which is the one that all nodes can read."""
        entries = self._link.entries
        entry = entries.wrap(self._name, (), json.dumps([scope.tenant, scope.tag]).encode())
        when = entries.wrap(entry.hex(), (), repr(at + self._lead()).encode())
        return self._link.client.xadd(self._name, {"entry": entry, "at": when}, maxlen=_LOG_ERASURES)

    def _time_in(self, fields: Mapping[bytes, bytes]) -> float:
        """By this node's clock. Without one it is 0, which is before any session or job."""
        when = self._link.entries.unwrap(fields[b"entry"].hex(), fields.get(b"at"))
        with suppress(ValueError):
            return min(float(bytes(when or b"")) - self._lead(), time.time())
        return 0.0

    def _lead(self) -> float:
        """How far the store's clock is ahead of ours."""
        before = time.time()
        seconds, microseconds = self._link.client.time()
        theirs, after = float(seconds + microseconds / 1e6), time.time()
        # Clocks that may agree are taken to. Or half of any delay here would shift the erasure's time.
        return 0.0 if before <= theirs <= after else theirs - (before + after) / 2

    def _scope_in(self, entry: bytes) -> Scope | None:
        with suppress(ValueError):
            match json.loads(bytes(self._link.entries.unwrap(self._name, entry) or b"")):
                case [str() | None as tenant, str(tag)]:
                    return Scope(tenant=tenant, tag=tag)
        return None

    def _recall(self) -> _Progress:
        with suppress(OSError, ValueError):
            match json.loads(self._path.read_bytes()):
                case {"version": 1, "sent": int(sent), "heard": str(heard), "run": str(run)}:
                    if _PLACE.fullmatch(heard):
                        return _Progress(sent, heard, run)
        if self._path.exists():
            return _Progress()  # Erasing twice does no harm.
        # What the fleet forgot before this node joined, it never had from there.
        latest = self._link.client.xrevrange(self._name, count=1)
        return _Progress(heard=latest[0][0].decode()) if latest else _Progress()


def _renamed(name: bytes, kind: Kind, key: bytes | None = None) -> bytes:
    """The name of another kind in the same tenant, perhaps with another key."""
    tenant, _, own_key = name.rsplit(b":", 2)
    return b":".join([tenant, kind.encode(), key.hex().encode() if key else own_key])
