"""The stored job of an input, from which the next run over that input goes on."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from reame.batch.answer_log import has_untraced_answers
from reame.batch.arguments import Arguments
from reame.batch.store import JobStore, job_id_of
from reame.config import Settings
from reame.errors import ConfigError
from reame.files.folders import path_tags
from reame.files.outputs.receipts import Receipt

_FACTS = {"recipe": "The prompt or an option", "model_key": "The model, its settings or the scoring"}
_RECEIPTS = "has_receipts"
# A job marks its record as used once its output and its review list are written.
_WRITING_SECONDS = 10
_OUR_COLUMNS = re.compile(
    rb'\xef\xbb\xbf.*[,\t](output_)*output[,\t].*error\r\n|\{.*"((output_)*output|response)": '
)


@contextmanager
def claiming(store: JobStore, arguments: Arguments) -> Iterator[Path]:
    """An input has one job, whatever is asked of it and wherever that is written."""
    job_id = store.create_job(arguments.tags)
    with store.claim(job_id) as is_ours:
        if not is_ours:
            raise ConfigError(
                f"Another 'reame batch' is working on {arguments.source}. Wait for it, or stop it."
            )
        yield store.folder(job_id)


def record_changes(store: JobStore, job_id: str, **facts: str) -> list[str]:
    """Stores what shapes this run's answers, and names whatever differs from the last run."""
    before = record.facts if (record := store.read(job_id)) else {}
    store.update(job_id, lambda record: replace(record, facts=facts | {_RECEIPTS: True}))
    return [what for name, what in _FACTS.items() if before.get(name, facts[name]) != facts[name]]


def clean_up(store: JobStore, job_id: str, settings: Settings, *, is_finished: bool) -> None:
    """Where little may stay on disk, the answers do only while another run could still need them."""
    if is_finished and (settings.private or not settings.cache_mb):
        store.delete(job_id)
    if settings.retain is not None:
        store.expire(time.time() - settings.retain)


def adopt_outputs(store: JobStore, arguments: Arguments) -> None:
    """Gives receipts to the files of a Reame that kept none, if they are as its last run left them."""
    job_id = job_id_of(arguments.tags[0])
    if not (record := store.read(job_id)) or not record.facts or _RECEIPTS in record.facts:
        return
    for path in filter(Path.is_file, arguments.written):
        with path.open("rb") as file:
            is_ours = _OUR_COLUMNS.match(file.readline(1 << 20))
        if is_ours and 0 <= store.last_use(job_id) - path.stat().st_mtime < _WRITING_SECONDS:
            Receipt(path).add(path, is_sample=False)


def jobs_above(store: JobStore, path: str) -> dict[str, bool]:
    """The folders around `path` that have a job, and whether that knows the file of each of its answers."""
    folders = {str(folder) for tag in path_tags(path) for folder in Path(tag).parents}
    jobs = {folder: store.folder(job_id_of(folder)) for folder in sorted(folders)}
    return {folder: not has_untraced_answers(job) for folder, job in jobs.items() if job.exists()}
