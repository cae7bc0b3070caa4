"""How far a job is: a bar at a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from reame.batch.job import Job
from reame.cli import terminal

_LOG_SECONDS = 30


@contextmanager
def showing_progress(job: Job) -> Iterator[Callable[[], None]]:
    """Yields what to call after each answer."""
    console = Console(stderr=True)
    columns = BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)
    started = logged = time.monotonic()
    done_before, left_before = job.done, job.requests_left

    def describe() -> str:
        words = [f"{job.done:,} of {job.rows:,} rows", *[f"{job.failed:,} failed"] * bool(job.failed)]
        if computed := left_before - job.requests_left:
            seconds = time.monotonic() - started
            words.append(f"{3600 * (job.done - done_before) / seconds:,.0f} an hour")
            words.append(f"{terminal.duration(job.requests_left * seconds / computed)} left")
        return ", ".join(words)

    def update() -> None:
        nonlocal logged
        bar.update(question, completed=job.done, description=describe())
        if not console.is_terminal and (time.monotonic() - logged >= _LOG_SECONDS or not job.requests_left):
            logged = time.monotonic()
            terminal.note(describe())

    with Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=2) as bar:
        question = bar.add_task(describe(), total=job.rows, completed=job.done)
        yield update
