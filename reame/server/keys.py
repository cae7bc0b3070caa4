"""Maps API keys to tenants. A message about the key file names the line, and never quotes it."""

import hashlib
import hmac
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reame.config import Settings
from reame.config.ini import Assignment, read_ini
from reame.config.kinds import Boolean, Kind, TenantName
from reame.config.settings import SPECS
from reame.errors import ConfigError
from reame.memory.ownership import DEFAULT_TENANT
from reame.memory.weights import stamp

log = logging.getLogger("reame")

_FIELDS: dict[str, Kind] = {
    "key": SPECS["api_key"].kind,
    "admin": Boolean(),
    "max_queue": SPECS["max_queue"].kind,
}


@dataclass(frozen=True)
class Caller:
    tenant: str
    admin: bool
    """Whether it may see and change what is not its tenant's own."""
    max_queue: int


class Keys:
    """The key of the settings, and those of the key file as it is now."""

    def __init__(self, settings: Settings) -> None:
        self.required = settings.api_key is not None or settings.key_file is not None
        self._owner = Caller(DEFAULT_TENANT, admin=True, max_queue=settings.max_queue)
        self._own_key = {_digest(settings.api_key): self._owner} if settings.api_key else {}
        self._path = settings.key_file
        self._stamp = _stamp(self._path) if self._path else None
        self._is_broken = False
        self._callers = self._read(self._path) if self._path else self._own_key

    def caller(self, key: str) -> Caller | None:
        if not self.required:
            return self._owner
        self._refresh()
        given = _digest(key)
        matches = [caller for known, caller in self._callers.items() if hmac.compare_digest(given, known)]
        return matches[0] if matches else None

    def _refresh(self) -> None:
        """A file that cannot be read is tried each time, since the cause may pass without changing it."""
        if self._path is None or ((now := _stamp(self._path)) == self._stamp and not self._is_broken):
            return
        try:
            self._callers, self._is_broken = self._read(self._path), False
        except ConfigError as error:  # The change may have been meant to revoke any of them.
            if now != self._stamp:
                log.error("%s None of its keys is valid until that is mended.", error)
            self._callers, self._is_broken = self._own_key, True
        self._stamp = now

    def _read(self, path: Path) -> dict[bytes, Caller]:
        tenant_of: dict[bytes, str] = {}
        headings: dict[str, str] = {}
        rights: dict[str, dict[str, Any]] = {}
        for entry in read_ini(path):
            if headings.setdefault(entry.section, entry.heading) != entry.heading:
                raise ConfigError(
                    f"{entry.where}: its section differs from an earlier one only in capitals, so the two "
                    "would be one tenant. Rename one, or spell them alike."
                )
            if (value := _parse(entry)) is None:
                continue
            given = rights.setdefault(entry.section, {})
            if entry.key != "key":
                if given.setdefault(entry.key, value) != value:
                    raise ConfigError(f"{entry.where}: {entry.key} was already given another value.")
                continue
            digest = _digest(entry.value)
            if digest in self._own_key or tenant_of.setdefault(digest, entry.section) != entry.section:
                raise ConfigError(f"{entry.where}: this key is already another tenant's, or the API key.")
        plain = replace(self._owner, admin=False)
        listed = {digest: replace(plain, tenant=name, **rights[name]) for digest, name in tenant_of.items()}
        return self._own_key | listed


def _parse(entry: Assignment) -> object:
    """The line's value, or None where it is left empty."""
    if TenantName().parse(entry.section) is None:
        raise ConfigError(f"{entry.where}: it must follow '[NAME]', with {TenantName.expected}.")
    if entry.key not in _FIELDS:
        raise ConfigError(f"{entry.where}: expected 'key = ...', 'admin = ...' or 'max_queue = ...'.")
    if not entry.value:
        return None
    kind = _FIELDS[entry.key]
    if (value := kind.parse(entry.value)) is None:
        raise ConfigError(f"{entry.where}: {entry.key} must be {kind.expected}.")
    return value


def _stamp(path: Path) -> str | None:
    try:
        return stamp(path)
    except OSError:
        return None


def _digest(key: str) -> bytes:
    """Digests are all of one length, so that comparing them does not reveal a key's."""
    return hashlib.sha256(key.encode()).digest()
