"""What an engine is doing, and what it has done since it started."""

from dataclasses import dataclass, field
from typing import NamedTuple


class DraftStats(NamedTuple):
    drafted: int
    accepted: int


@dataclass(frozen=True, kw_only=True)
class Stats:
    requests_running: int = 0
    requests_waiting: int = 0
    cells_used: int = 0
    cells_total: int = 0
    tokens_computed: int = 0
    """Prompt tokens that went through the model."""
    tokens_cached: int = 0
    """Prompt tokens that did not have to."""
    tokens_generated: int = 0
    tokens_drafted: int = 0
    tokens_accepted: int = 0
    drafts: dict[str, DraftStats] = field(default_factory=dict)
    """By source."""
    draft_tokens: int = 0
    """How many drafted tokens the controller chose for the latest pass."""
    preemptions: int = 0
    replays: int = 0
    ram_cache_bytes: int = 0
    disk_cache_bytes: int = 0
