"""Every setting, declared once. Flags, variables, INI keys and docs/configuration.md derive from this."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from reame.config.kinds import (
    Boolean,
    Choice,
    Duration,
    Integer,
    Kind,
    Location,
    ModelName,
    Names,
    StoreAddress,
    Switch,
    Word,
)
from reame.errors import ConfigError

_MOST_MB = 1 << 30  # A petabyte: far above any disk, and its bytes still fit in 64 bits.

_SECRET = Word("printable ASCII without spaces, and not empty")
_HOSTS = Names(r"([a-z0-9_.-]+?)\.?", "host names without ports, or `*`")
_ORIGINS = Names(r"([a-z][a-z0-9+.-]*://[^/*@]+)/?", "origins such as `https://example.com`, or `*`")


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What the outside world knows a setting as."""

    name: str
    default: object
    kind: Kind
    section: str
    key: str
    flag: str | None
    help: str
    secret: bool
    fitted: bool
    """Whether it follows the host when unset. Its default then holds only where no model is loaded."""

    @property
    def variable(self) -> str:
        return f"REAME_{self.name.upper()}"

    def parse(self, value: object, source: str) -> object:
        """Return `value` in its proper form, or raise a ConfigError that blames `source`."""
        parsed = self.kind.parse(value)
        if parsed is None:
            given = "" if self.secret else f", not {value!r}"
            raise ConfigError(f"{source} must be {self.kind.expected}{given}.")
        return parsed


def _setting(
    default: object,
    kind: Kind,
    ini: str,
    flag: str | None,
    help: str,
    *,
    secret: bool = False,
    fitted: bool = False,
) -> Any:
    section, key = ini.split(".")
    metadata = {"kind": kind, "section": section, "key": key, "flag": flag, "help": help}
    return field(default=default, repr=not secret, metadata=metadata | {"secret": secret, "fitted": fitted})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a model is loaded and served. `reame.startup.sizing` fits those that are `unset` to the host."""

    model: str | None = _setting(None, ModelName(), "model.path", None, "The model to load.")
    context_length: int | None = _setting(
        None,
        Integer(64, 1 << 24),
        "model.context_length",
        "--ctx",
        "The KV budget in tokens, shared by all requests.",
        fitted=True,
    )
    threads: int | None = _setting(
        None,
        Integer(1, 512),
        "model.threads",
        "--threads",
        "How many threads run the model. Once set, they do not back off.",
        fitted=True,
    )
    prefill_threads: int | None = _setting(
        None,
        Integer(1, 512),
        "model.prefill_threads",
        "--prefill-threads",
        "Another number of threads, for the passes that compute prompts.",
        fitted=True,
    )
    kernels: Literal["auto", "stock"] = _setting(
        "auto",
        Choice("auto", "stock"),
        "model.kernels",
        "--kernels",
        "Use Reame's kernels where they apply (auto), or only llama.cpp's (stock). "
        "If it is not set, a CPU with AMX takes the faster.",
    )
    kv_cache_type: Literal["f16", "q8_0", "q4_0"] = _setting(
        "f16",
        Choice("f16", "q8_0", "q4_0"),
        "memory.kv_cache_type",
        "--kv-cache-type",
        "How the KV cache stores its numbers. The smaller types trade accuracy for memory.",
        fitted=True,
    )
    use_mmap: bool = _setting(
        False,
        Boolean(),
        "memory.use_mmap",
        "--mmap",
        "Map the weights from their file, so that processes share them. They are then not repacked.",
    )
    use_mlock: bool = _setting(
        False, Boolean(), "memory.use_mlock", "--mlock", "Lock the weights in RAM, out of the reach of swap."
    )
    huge_pages: bool = _setting(
        True,
        Boolean(),
        "memory.huge_pages",
        "--huge-pages",
        "Ask for transparent huge pages under the repacked weights and the KV cache.",
    )
    numa: Literal["auto", "distribute", "isolate", "off"] = _setting(
        "auto",
        Choice("auto", "distribute", "isolate", "off"),
        "memory.numa",
        "--numa",
        "Spread memory over NUMA nodes (distribute, or auto with several), or keep to one (isolate).",
    )
    speculation: Literal["auto", "off"] = _setting(
        "auto",
        Switch("auto", "off"),
        "speculative.enabled",
        "--speculation",
        "Draft tokens and verify several in one pass (auto), or never draft (off).",
    )
    speculation_mode: Literal["auto", "lookup", "model"] = _setting(
        "auto",
        Choice("auto", "lookup", "model"),
        "speculative.mode",
        "--speculation-mode",
        "Draft from every source (auto), the request alone (lookup), or insist on a draft model (model).",
    )
    draft_model: str | None = _setting(
        None,
        ModelName(),
        "speculative.draft_model_path",
        "--draft-model",
        "A smaller model with the same vocabulary, or an MTP drafter, to draft with.",
    )
    cache_directory: Path | None = _setting(  # noqa: RUF009 (it returns a field)
        None,
        Location("directory"),
        "cache.directory",
        "--cache-directory",
        "Where the cache is kept on disk. Unset, it is the folder cache in REAME_HOME.",
    )
    cache_mb: int = _setting(
        4096,
        Integer(0, _MOST_MB),
        "cache.max_size_mb",
        "--cache-mb",
        "The most that the cache keeps on disk, in MiB. With 0, nothing is written.",
        fitted=True,
    )
    ram_cache_mb: int = _setting(
        256,
        Integer(0, _MOST_MB),
        "cache.ram_size_mb",
        "--ram-cache-mb",
        "The most that the cache keeps in RAM, in MiB, beside the KV budget.",
        fitted=True,
    )
    replay: bool = _setting(
        True,
        Boolean(),
        "cache.replay",
        "--replay",
        "Answer an identical greedy or seeded request from its stored reply.",
    )
    retain: float | None = _setting(
        None,
        Duration(),
        "cache.retain",
        "--retain",
        "Erase what has gone unused for this long: batch jobs too, but not saved sessions.",
    )
    private: bool = _setting(
        False,
        Boolean(),
        "cache.private",
        "--private",
        "Keep on disk only what was warmed or saved on purpose.",
    )
    arca: str | None = _setting(
        None,
        StoreAddress(),
        "arca.remote",
        "--arca",
        "A Valkey or Redis through which nodes share what they have computed.",
        secret=True,
    )
    arca_secret: str | None = _setting(
        None,
        _SECRET,
        "arca.secret",
        "--arca-secret",
        "A secret of all the nodes, with which they authenticate what they share.",
        secret=True,
    )
    host: str = _setting(
        "127.0.0.1", Word("a host name or an IP address"), "server.host", "--host", "The address to serve on."
    )
    port: int = _setting(
        8080, Integer(0, 65535), "server.port", "--port", "The port to serve on. 0 picks a free one."
    )
    api_key: str | None = _setting(
        None,
        _SECRET,
        "server.api_key",
        "--api-key",
        "The bearer token that clients must send. It is an admin key of the tenant default.",
        secret=True,
    )
    key_file: Path | None = _setting(  # noqa: RUF009
        None,
        Location("file"),
        "server.key_file",
        "--key-file",
        "A file that gives keys to named tenants. It is read again whenever it changes.",
    )
    auth: bool = _setting(
        True,
        Boolean(),
        "server.auth",
        "--auth",
        "Refuse to serve beyond loopback without a key. A key that is set is needed either way.",
    )
    allowed_hosts: tuple[str, ...] | None = _setting(
        None,
        _HOSTS,
        "server.allowed_hosts",
        "--allowed-hosts",
        "The names by which clients may call the server, beside localhost and IP addresses.",
    )
    allowed_origins: tuple[str, ...] | None = _setting(
        None,
        _ORIGINS,
        "server.allowed_origins",
        "--allowed-origins",
        "The sites whose pages may call the server (CORS). Unset, none may.",
    )
    parallel: int = _setting(
        4,
        Integer(1, 64),
        "server.parallel",
        "--parallel",
        "How many requests run at once. The rest wait.",
        fitted=True,
    )
    max_queue: int = _setting(
        256,
        Integer(1, 1 << 20),
        "server.max_queue",
        "--max-queue",
        "How many generations one tenant may have running or waiting. More are refused with a 429.",
    )
    tenant_disk_mb: int = _setting(
        8192,
        Integer(1, _MOST_MB),
        "server.tenant_disk_mb",
        "--tenant-disk-mb",
        "The most that one tenant keeps on disk in saved sessions, and again in files, in MiB.",
    )

    unset: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """The names of the settings that nobody gave."""

    def __post_init__(self) -> None:
        for spec in SPECS.values():
            value = getattr(self, spec.name)
            if value is not None or spec.default is not None:
                object.__setattr__(self, spec.name, spec.parse(value, spec.name))
            else:
                object.__setattr__(self, "unset", self.unset | {spec.name})


SPECS = {
    each.name: Spec(name=each.name, default=each.default, **each.metadata)
    for each in fields(Settings)
    if each.metadata
}
