"""The stored job of an input, from which the next run over that input goes on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from reame.batch.arguments import Arguments
from reame.batch.store import JobRecord, JobStore
from reame.config import Settings
from reame.errors import ConfigError
from reame.memory.ownership import DEFAULT_TENANT, digest, hash_tag

_FACTS = {"recipe": "The prompt or an option", "model_key": "The model"}


@contextmanager
def claiming(store: JobStore, arguments: Arguments) -> Iterator[Path]:
    """An input has one job, whatever is asked of it and wherever that is written."""
    record = JobRecord(id=f"job_{digest('job', arguments.tags[0])[:16].hex()}", tenant=DEFAULT_TENANT)
    if store.read(record.id) is None:
        with store.creating(record, map(hash_tag, arguments.tags)):
            pass
    with store.claim(record.id) as is_ours:
        if not is_ours:
            raise ConfigError(
                f"Another 'reame batch' is working on {arguments.source}. Wait for it, or stop it."
            )
        yield store.folder(record.id)


def record_changes(store: JobStore, job_id: str, **facts: str) -> list[str]:
    """Stores what shapes this run's answers, and names whatever differs from the last run."""
    before = record.facts if (record := store.read(job_id)) else {}
    store.update(job_id, lambda record: replace(record, facts=facts))
    return [what for name, what in _FACTS.items() if before.get(name, facts[name]) != facts[name]]


def clean_up(store: JobStore, job_id: str, settings: Settings, *, is_finished: bool) -> None:
    """Where little may stay on disk, the answers do only while another run could still need them."""
    if is_finished and (settings.private or not settings.cache_mb):
        store.delete(job_id)
    if settings.retain is not None:
        store.expire(time.time() - settings.retain)
