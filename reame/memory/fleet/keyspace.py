"""The names and the bytes of what lies in the store. docs/formats.md describes both."""

import hmac
from collections.abc import Iterable
from typing import Literal

from reame.memory.ownership import ANYONE, digest

Kind = Literal["block", "reply", "archive", "start", "states"]

_VERSION = 1
_SEAL_BYTES = 32
_MOST_TAGS = 8
TAGS_END = _SEAL_BYTES + 33 * _MOST_TAGS
"""An entry's tags lie within this many of its first bytes."""


class Keyspace:
    """Nodes with different secrets have different names for everything, and so never meet."""

    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()
        self.prefix = f"reame:{_VERSION}:{self._seal('names').hex()[:12]}"

    def name(self, tenant: str, kind: Kind, key: bytes) -> str:
        return f"{self._of(tenant)}:{kind}:{key.hex()}"

    def pattern(self, tenant: str | None, kind: Kind) -> str:
        return f"{self.prefix + ':*' if tenant is None else self._of(tenant)}:{kind}:*"

    def wrap(self, name: str, tags: Iterable[str], body: bytes) -> bytes:
        """The seal covers the name, so an entry is worth nothing under another."""
        listed = sorted(tags)
        line = " ".join(listed if len(listed) <= _MOST_TAGS else [ANYONE]).encode() + b"\n"
        return b"".join([self._seal(name, line, body), line, body])

    def unwrap(self, name: str, entry: object, *, has_checksum: bool = False) -> memoryview | None:
        """None for what is absent, damaged or forged. A block has megabytes, so nothing is copied.

        Without a secret, the seal of a body that `has_checksum` would prove nothing more, and is not checked.
        """
        if not isinstance(entry, bytes):
            return None
        view = memoryview(entry)
        needs_seal = self._secret or not has_checksum
        if needs_seal and not hmac.compare_digest(entry[:_SEAL_BYTES], self._seal(name, view[_SEAL_BYTES:])):
            return None
        return view[entry.find(b"\n", _SEAL_BYTES) + 1 :]

    def _of(self, tenant: str) -> str:
        return f"{self.prefix}:{digest('tenant', tenant)[:8].hex()}"

    def _seal(self, name: str, *parts: bytes | memoryview) -> bytes:
        """Without a secret it is a checksum."""
        seal = hmac.new(self._secret, f"{name}\n".encode(), "sha256")
        for part in parts:
            seal.update(part)
        return seal.digest()


def tags_of(entry: bytes) -> set[str]:
    """Unchecked: it is never wrong to erase."""
    return set(entry[_SEAL_BYTES:TAGS_END].partition(b"\n")[0].decode(errors="replace").split())
