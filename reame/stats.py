"""What an engine is doing, and what it has done since it started."""

from dataclasses import dataclass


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
    preemptions: int
    replays: int
    ram_cache_bytes: int
    disk_cache_bytes: int
