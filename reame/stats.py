"""What an engine is doing, and what it has done since it started."""

from dataclasses import dataclass
from typing import NamedTuple


class DraftStats(NamedTuple):
    drafted: int
    accepted: int


@dataclass(frozen=True, kw_only=True)
class Stats:
    requests_running: int
    requests_waiting: int
    cells_used: int
    cells_total: int
    tokens_computed: int
    """Prompt tokens that went through the model."""
    tokens_cached: int
    """Prompt tokens that did not have to."""
    tokens_generated: int
    tokens_drafted: int
    tokens_accepted: int
    drafts: dict[str, DraftStats]
    """By source."""
    draft_tokens: int
    """How many drafted tokens the controller chose for the latest pass."""
    preemptions: int
    replays: int
    ram_cache_bytes: int
    disk_cache_bytes: int
