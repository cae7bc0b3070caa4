"""Teaches a task from a file, and tells the terminal what came of it."""

from pathlib import Path

from reame.batch.learning.defining import PROMPT, TaskFlags, define
from reame.batch.learning.example_files import read_examples
from reame.batch.learning.lessons import Counts, Lessons
from reame.batch.learning.reports import counted, first_few
from reame.batch.tally import rows
from reame.cli import terminal
from reame.cli.task.finding import Tasks, exists
from reame.errors import ConfigError
from reame.files.inputs import Input
from reame.files.rows import listed
from reame.tasks.definition import Definition


def teach_file(tasks: Tasks, name: str, source: Input, flags: TaskFlags, documents: Path | None) -> bool:
    """Says whether every row could be used."""
    is_new = not exists(tasks, name)
    known = Definition() if is_new else tasks.get(name).definition()
    defined = define(known, flags, source, guesses_fields=True)
    found = read_examples(source, defined.template, defined.fields, documents)
    defined.check_columns([*found.columns])
    if found.errors:
        terminal.note(first_few(f"reame: {rows(len(found.errors))} cannot be used.", found.errors))
    if found.guesses:
        terminal.note(f"Left out, as guesses that nobody has checked: {counted(found.guesses, 'cell')}.")
    if not found.filled:
        raise ConfigError(
            f"{source.path} has nothing to teach. Fill in or correct {listed(defined.fields)}"
            + (", or put an x in 'checked' where a row is right." if found.guesses else ".")
        )
    task = tasks.open(name, **defined.changes)
    if is_new:
        prompt = task.definition().metadata[PROMPT]
        terminal.note(f"Made the task {task.name!r}, which learns {listed(defined.fields)} from {prompt!r}.")
    lessons = Lessons(task, found.filled)
    if found.blank:
        are_copied = all(field.is_copied for field in lessons.fields if field.name in found.blank[0].cells)
        if are_copied and len(found.blank) <= len(found.filled):
            terminal.note(
                f"Taken to have none of the values, since they are blank: {rows(len(found.blank))}."
            )
            lessons = Lessons(task, found.filled + found.blank)
        else:
            terminal.note(f"Left out, as not filled in yet: {rows(len(found.blank))}.")
    note_lessons(lessons, lessons.teach(), task.name)
    if strays := [*lessons.strays()]:
        terminal.note(first_few(f"{counted(len(strays), 'value')} cannot be learned.", strays))
    return not found.errors


def note_lessons(lessons: Lessons, counts: Counts, name: str | None) -> None:
    examples = counted(counts.total, "example") if counts.total else "no examples yet"
    news = f": {counts.added:,} new, and {counts.corrected:,} corrected" * bool(
        counts.added or counts.corrected
    )
    terminal.note(f"The task {name!r} has {examples}{news}." if name else f"The job has {examples}.")
    if lessons.outdated:
        terminal.note(f"Passed over, since they were corrected later: {counted(lessons.outdated, 'value')}.")
    if conflicts := [line for lines in lessons.conflicts.values() for line in lines]:
        terminal.note(
            first_few("Some examples contradict each other. A checked or later one counts.", conflicts)
        )
