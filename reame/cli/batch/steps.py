"""A job from its first row to its last line of report."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from reame.batch.job import Job
from reame.batch.ledger import Erased, open_ledger
from reame.batch.plan import planning
from reame.batch.store import JobRecord, JobStore, add_tags
from reame.batch.work import Worker
from reame.cli import terminal
from reame.cli.batch.arguments import Arguments
from reame.cli.batch.kinds import kind_of
from reame.cli.batch.progress import showing_progress
from reame.cli.batch.tally import rows
from reame.config import Settings
from reame.config.home import home
from reame.errors import ConfigError
from reame.memory.ownership import DEFAULT_TENANT, digest, hash_tag


def run_job(
    arguments: Arguments, settings: Settings, worker_of: Callable[[], AbstractContextManager[Worker]]
) -> bool:
    """Says whether every row has its answer."""
    kind, store = kind_of(arguments), JobStore(home())
    with ExitStack() as stack:
        # The input comes first, or a mistyped column would cost a download.
        plan = stack.enter_context(planning(kind.entries()))
        kind.advise(plan)
        folder = stack.enter_context(_claiming(store, arguments))
        add_tags(folder, map(hash_tag, [*arguments.tags, *plan.users]))
        worker = stack.enter_context(worker_of())
        _note_changes(store, folder.name, recipe=arguments.recipe, model_key=worker.model)
        ledger = stack.enter_context(open_ledger(folder, worker.model))

        job = whole = Job(plan, ledger)
        if arguments.sample:
            plan.keep_sample(arguments.sample)
            job = Job(plan, ledger)
        outside_sample = whole.requests_left - job.requests_left
        _compute(job, worker)
        tally = kind.deliver(plan, job)
        if arguments.sample:
            left = terminal.duration(outside_sample * job.seconds_a_request())
            print(f"The whole job has {rows(whole.rows)}, and will take about {left} more.", flush=True)
        store.update(folder.name, lambda unchanged: unchanged)
    # Where little may stay on disk, the answers do only while another run could still need them.
    if (settings.private or not settings.cache_mb) and not (arguments.sample or tally.failed):
        store.delete(folder.name)
    if settings.retain is not None:
        store.expire(time.time() - settings.retain)
    tally.report(arguments)
    return not tally.failed


@contextmanager
def _claiming(store: JobStore, arguments: Arguments) -> Iterator[Path]:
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


def _note_changes(store: JobStore, job_id: str, **facts: str) -> None:
    before = record.facts if (record := store.read(job_id)) else {}
    for name, what in {"recipe": "The prompt or an option", "model_key": "The model"}.items():
        if before.get(name, facts[name]) != facts[name]:
            terminal.note(f"{what} has changed since the last run, whose answers are therefore not used.")
    store.update(job_id, lambda record: replace(record, facts=facts))


def _compute(job: Job, worker: Worker) -> None:
    left = job.rows - job.done
    counts = {
        "answered before": job.answered,
        "unusable": job.failed,
        "the same as others": left - job.requests_left,
    }
    known = "".join(f"{count:,} {what}, " for what, count in counts.items() if count)
    terminal.note(f"{rows(job.rows)}: {known}{job.requests_left:,} to compute.")
    if not job.requests_left:
        return
    try:
        with showing_progress(job) as update, closing(job.run(worker)) as answers:
            for _ in answers:
                update()
    except Erased:
        raise
    except BaseException:
        terminal.note(f"Stopped at {job.done:,} of {rows(job.rows)}. The same command goes on from there.")
        raise
