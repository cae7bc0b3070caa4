"""Who owns a cache entry, and which entries an erasure removes."""

import hashlib
from dataclasses import dataclass

DEFAULT_TENANT = "default"
PUBLIC_TENANT = "(public)"
"""Holds the prefixes that every tenant may read. No key file can give this name."""
ANYONE = "*"
"""Stands for the tags of an entry that too many have used to list. Forgetting any tag takes it."""
_TAG_SEPARATOR = "\0"  # No path holds it.


def digest(*parts: bytes | str) -> bytes:
    """SHA-256 of the parts, each after its length, so that no two lists of parts hash alike."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.digest()


def hash_tag(tag: str) -> str:
    """Tags are often people's addresses, so only their hashes are ever stored."""
    return digest("tag", tag)[:16].hex()


def join_tags(*tags: str) -> str:
    """A `user` that stands for several tags, such as a file and its folder."""
    return _TAG_SEPARATOR.join(tags)


def hash_tags(user: str) -> frozenset[str]:
    """Those by which a request of that `user` is forgotten."""
    return frozenset(hash_tag(tag) for tag in (user, *user.split(_TAG_SEPARATOR)) if tag)


@dataclass(frozen=True, kw_only=True)
class Identity:
    """All that decides whether one process can use what another stored."""

    name: str
    weights: bytes
    tokenizer: bytes
    numerics: str
    block_tokens: int
    rewinds: bool

    @property
    def build(self) -> bytes:
        """What, beside the weights, decides the bytes of a block."""
        return digest("build", self.numerics, str(self.block_tokens))

    def origin(self, tenant: str, salt: str = "", tags: frozenset[str] = frozenset()) -> "Origin":
        return self.origin_in(tenant, digest("space", tenant, salt), tags)

    def origin_in(self, tenant: str, space: bytes, tags: frozenset[str]) -> "Origin":
        return Origin(
            model=self.name,
            tenant=tenant,
            space=space,
            weights=self.weights,
            build=self.build,
            root=digest("root", self.weights, self.build, space),
            archive=digest("archive", self.tokenizer, space),
            tags=tags,
        )


@dataclass(frozen=True, kw_only=True)
class Origin:
    model: str
    tenant: str
    space: bytes
    """The tenant and its `cache_salt`. Spaces share nothing, but that all may read the public one."""
    weights: bytes
    build: bytes
    root: bytes
    """Where the chain of block keys starts."""
    archive: bytes
    """Which archive it drafts from. Models with one tokenizer share theirs."""
    tags: frozenset[str]
    """Hashed source tags."""


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The entries that match every field that is given."""

    model: str | None = None
    tenant: str | None = None
    tag: str | None = None
    """A hashed source tag."""
    unused_since: float | None = None

    def covers(self, origin: Origin) -> bool:
        """Whether it takes what is being stored for `origin` right now."""
        return (
            self.unused_since is None
            and self.model in (None, origin.model)
            and self.tenant in (None, origin.tenant)
            and (self.tag is None or not origin.tags.isdisjoint([self.tag, ANYONE]))
        )
