"""Takes a job through its steps, and tells the terminal of each."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing

from reame.batch.answer_log import Erased, open_answer_log
from reame.batch.arguments import Arguments
from reame.batch.excerpts import shorten_overlong
from reame.batch.job import Job
from reame.batch.kinds import kind_of
from reame.batch.plan import planning
from reame.batch.resuming import adopt_outputs, claiming, clean_up, record_changes
from reame.batch.store import JobStore, add_tags
from reame.batch.tally import rows
from reame.batch.work import Answerer, Worker
from reame.cli import terminal
from reame.cli.batch.progress import showing_progress
from reame.config import Settings
from reame.config.home import home
from reame.memory.ownership import hash_tag

# The first nearly always fits. Labels and a schema may take more of the context than their length shows.
_MOST_SHORTENINGS = 4


def run_job(
    arguments: Arguments, settings: Settings, worker_of: Callable[[], AbstractContextManager[Worker]]
) -> bool:
    """Says whether every row has its answer."""
    kind, store = kind_of(arguments, terminal.note), JobStore(home())
    adopt_outputs(store, arguments)
    with ExitStack() as stack:
        files = stack.enter_context(arguments.claiming_files())
        # The input comes first, or a mistyped column would cost a download.
        plan = stack.enter_context(planning(kind.entries()))
        if files.output and not arguments.sample:
            files.output.check_room(len(plan))
        for advice in kind.advise(plan):
            terminal.note(advice)
        folder = stack.enter_context(claiming(store, arguments))
        add_tags(folder, map(hash_tag, [*arguments.tags, *plan.users]))
        worker = stack.enter_context(worker_of())
        changes = record_changes(store, folder.name, recipe=arguments.recipe, model_key=worker.model)
        answer_log = stack.enter_context(open_answer_log(folder, worker.model))

        job = whole = Job(plan, answer_log)
        for what in changes:
            terminal.note(
                f"{what} has changed since the last run. Only answers that still hold are used."
                if whole.answered or plan.holds_documents  # A long one's answer is found only later.
                else f"{what} has changed since the last run, whose answers are therefore not used."
            )
        if arguments.sample:
            plan.keep_sample(arguments.sample)
            job = Job(plan, answer_log)
        outside_sample = whole.requests_left - job.requests_left
        compute(job, worker)
        for _ in range(_MOST_SHORTENINGS):
            if not (count := shorten_overlong(plan, job, worker)):
                break
            terminal.note(
                f"Longer than the context, and so answered from the most relevant passages: {count:,}."
            )
            compute(job := Job(plan, answer_log), worker)
        tally = kind.deliver(plan, job, files)
        for line in tally.accuracy:
            print(line)
        if arguments.sample:
            left = terminal.duration(outside_sample * job.seconds_a_request())
            print(f"The whole job has {rows(whole.rows)}, and will take about {left} more.", flush=True)
        store.update(folder.name, lambda unchanged: unchanged)
    clean_up(store, folder.name, settings, is_finished=not (arguments.sample or tally.failed))
    for line in tally.summary(arguments):
        terminal.note(line)
    return not tally.failed


def compute(job: Job, worker: Answerer) -> None:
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
