"""ARCA: Valkey or Redis as a tier behind the disk, which a fleet shares. Importing it needs no extra."""

from typing import TYPE_CHECKING

from reame.errors import ConfigError

if TYPE_CHECKING:
    from reame.config import Settings
    from reame.memory.fleet.connection import Connection


def connect_to(settings: "Settings") -> "Connection | None":
    """It does not connect yet."""
    if settings.arca is None:
        return None
    try:
        from reame.memory.fleet.connection import Connection
    except ImportError:
        raise ConfigError(
            "ARCA needs a client library. In Reame's source, run: pip install '.[arca]'"
        ) from None
    return Connection(settings.arca, settings.arca_secret or "")
