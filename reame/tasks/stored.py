"""One task's definition and examples. None of this needs a model."""

import json
import math
import secrets
import sqlite3
import time
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from pydantic import TypeAdapter
from typing_extensions import Unpack

from reame.errors import RequestError
from reame.memory.ownership import digest
from reame.tasks import examples as limits
from reame.tasks.database import Database, RamDatabase, damaged
from reame.tasks.definition import Definition, DefinitionKeywords
from reame.tasks.examples import GivenExample, StoredExample, Tags, Taught, read_examples, read_ids
from reame.tasks.report import Period, Report, Summary

_REPORT = TypeAdapter(Report)
_EXAMPLES = """SELECT id, checksum, by_teacher, (SELECT group_concat(tag, ' ') FROM tags WHERE example = id),
    "values", text FROM examples"""
_TAGGED = "SELECT example FROM tags WHERE tag = ? AND taught_at < ?"
_MOST_PERIODS = 200
# The layer and the penalty are chosen anew when the examples have grown by this factor.
_GROWTH = 1.25


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A task at one version. With a model, it decides every answer."""

    name: str
    definition: Definition
    examples: tuple[StoredExample, ...]
    version: str
    lineage: str
    """Stays the same for as long as the task is only taught: nothing removed, and nothing redefined."""
    tuned_on: int
    """How many of the first examples choose the fit's settings. The rest are quick to add."""

    @cached_property
    def by_id(self) -> dict[str, StoredExample]:
        return {example.id: example for example in self.examples}


class StoredTask:
    """Once the task is deleted, each method raises RequestError with the code "task_not_found"."""

    def __init__(self, database: Database) -> None:
        self.name = database.name
        self._database = database

    @classmethod
    def in_ram(cls, name: str, copy_of: Snapshot | None = None) -> "StoredTask":
        def fill(connection: sqlite3.Connection) -> None:
            start_task(connection, copy_of.definition if copy_of else Definition())
            if copy_of:
                _write(connection, copy_of.examples)
                _tag(connection, copy_of.examples, known=(), now=0)
                _revise(connection, tuned_on=copy_of.tuned_on)

        return cls(RamDatabase(name, fill))

    def define(self, **changes: Unpack[DefinitionKeywords]) -> None:
        if (now := self.definition()).changed(changes) != now:
            with self._database.writing() as connection:
                _redefine(connection, changes)

    def add(self, examples: Iterable[GivenExample], *, user: Tags = None, teacher: bool = False) -> Taught:
        """Stores all of them or none, and returns once they would survive a power cut."""
        given = read_examples(examples, self.definition().fields, user=user, teacher=teacher)
        with self._database.writing() as connection:
            _redefine(connection, {"fields": [*dict.fromkeys(name for e in given for name in e.values)]})
            before = {
                each.id: each
                for wanted in {example.id for example in given}
                for each in self._read(connection, "WHERE id = ?", wanted)
            }
            after = dict(before)
            for example in given:
                after[example.id] = after.get(example.id, example).corrected_by(example)
            corrected = sum(after[key].checksum != example.checksum for key, example in before.items())
            _write(connection, after.values())
            _tag(connection, given, known=before, now=time.time())
            count, characters = connection.execute(
                "SELECT count(*), total(characters) FROM examples"
            ).fetchone()
            if count > limits.MOST_EXAMPLES or characters > limits.MOST_CHARACTERS:
                raise limits.too_many()
            (tuned_on,) = connection.execute("SELECT tuned_on FROM task").fetchone()
            _revise(connection, tuned_on=None if corrected or count >= _GROWTH * tuned_on else tuned_on)
        return Taught(
            added=len(after) - len(before),
            corrected=corrected,
            unchanged=len(before) - corrected,
            ids=tuple(example.id for example in given),
        )

    def remove(self, ids: Iterable[str]) -> None:
        """Only from here. `Task.remove` and `TaskStore.delete_examples` also erase what the cache has."""
        with self._database.writing() as connection:
            for each in read_ids(ids):
                if not connection.execute("DELETE FROM examples WHERE id = ?", [each]).rowcount:
                    raise RequestError(f"There is no example {each[:64]!r}.", "example", "example_not_found")
            _revise(connection, breaks=True)
        self._database.scrub()

    def erase(self, tag: str, before: float = math.inf) -> int:
        """Removes the examples that were last taught with a hashed tag before a time, and says how many."""
        with self._database.writing() as connection:
            removal = f"DELETE FROM examples WHERE id IN ({_TAGGED})"
            if count := connection.execute(removal, [tag, before]).rowcount:
                _revise(connection, breaks=True)
        self._database.scrub()
        return count

    def tagged_late(self, tag: str, before: float) -> list[str]:
        """The ids of those that `erase` would remove, and whose states may be older than their tag."""
        with self._database.reading() as connection:
            return [key for (key,) in connection.execute(f"{_TAGGED} AND is_late", [tag, before])]

    def find(self, example_id: str) -> StoredExample | None:
        with self._database.reading() as connection:
            return next(iter(self._read(connection, "WHERE id = ?", example_id)), None)

    def definition(self) -> Definition:
        with self._database.reading() as connection:
            return _definition(connection)

    def revision(self) -> tuple[str, str]:
        """The version and the lineage."""
        with self._database.reading() as connection:
            version, lineage = connection.execute("SELECT version, lineage FROM task").fetchone()
            return version, lineage

    def examples(self, *, after: str | None = None, limit: int = -1) -> list[StoredExample]:
        """In the order in which they were first taught. `after` is the id of one."""
        with self._database.reading() as connection:
            start = connection.execute("SELECT position FROM examples WHERE id = ?", [after]).fetchone()
            if after is not None and not start:
                raise RequestError(f"There is no example {after[:64]!r}.", "after")
            return self._read(
                connection, "WHERE position > ? ORDER BY position LIMIT ?", *start or [0], limit
            )

    def snapshot(self) -> Snapshot:
        with self._database.reading() as connection:
            version, lineage, tuned_on = connection.execute(
                "SELECT version, lineage, tuned_on FROM task"
            ).fetchone()
            if version != _version(connection, tuned_on):
                raise damaged(self.name)
            return Snapshot(
                name=self.name,
                definition=_definition(connection),
                examples=tuple(self._read(connection, "ORDER BY position")),
                version=version,
                lineage=lineage,
                tuned_on=tuned_on,
            )

    def summary(self) -> Summary:
        with self._database.reading() as connection:
            query = connection.execute
            created_at, version, report = query("SELECT created_at, version, report FROM task").fetchone()
            count, labelled = query("SELECT count(*), total(by_teacher != '[]') FROM examples").fetchone()
            periods = query("SELECT started_at, examples, answers, sure FROM history ORDER BY started_at")
            return Summary(
                name=self.name,
                version=version,
                created_at=created_at,
                definition=_definition(connection),
                examples=count,
                model_labelled=int(labelled),
                report=_REPORT.validate_json(report) if report else None,
                history=tuple(Period(started_at=t, examples=e, answers=a, sure=s) for t, e, a, s in periods),
            )

    def keep_report(self, report: Report) -> None:
        """Unless the task has changed since: a report quotes examples, which may have been erased."""
        text = _REPORT.dump_json(report).decode()
        with self._database.writing() as connection:
            connection.execute("UPDATE task SET report = ? WHERE version = ?", [text, report.version])

    def count_answers(self, periods: Mapping[tuple[int, str], Period]) -> None:
        """Adds to the history, by hour and version. Rather than wait for another writer, it raises."""
        with self._database.writing(patient=False) as connection:
            connection.executemany(
                """INSERT INTO history VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (hour, version)
                DO UPDATE SET answers = answers + excluded.answers, sure = sure + excluded.sure""",
                [(*key, p.started_at, p.examples, p.answers, p.sure) for key, p in periods.items()],
            )
            latest = f"SELECT rowid FROM history ORDER BY started_at DESC LIMIT {_MOST_PERIODS}"
            connection.execute(f"DELETE FROM history WHERE rowid NOT IN ({latest})")

    def _read(self, connection: sqlite3.Connection, clause: str, *parameters: object) -> list[StoredExample]:
        found = []
        for key, checksum, by_teacher, tags, values, text in connection.execute(
            f"{_EXAMPLES} {clause}", parameters
        ):
            example = StoredExample(
                id=key,
                text=text,
                values=json.loads(values),
                by_teacher=frozenset(json.loads(by_teacher)),
                tags=frozenset((tags or "").split()),
            )
            if example.checksum != checksum:
                raise damaged(self.name)
            found.append(example)
        return found


def start_task(connection: sqlite3.Connection, definition: Definition) -> None:
    row = [time.time(), json.dumps(definition.to_dict())]
    connection.execute("INSERT INTO task VALUES (?, ?, '', '', 0, NULL)", row)
    _revise(connection, breaks=True)


def _definition(connection: sqlite3.Connection) -> Definition:
    return Definition.model_validate_json(connection.execute("SELECT definition FROM task").fetchone()[0])


def _redefine(connection: sqlite3.Connection, changes: Mapping[str, object]) -> None:
    if (new := (old := _definition(connection)).changed(changes)) != old:
        connection.execute("UPDATE task SET definition = ?", [json.dumps(new.to_dict())])
        if new.what_shapes_the_answers() != old.what_shapes_the_answers():
            _revise(connection, breaks=True)


def _write(connection: sqlite3.Connection, examples: Iterable[StoredExample]) -> None:
    """One that is known keeps its position."""
    sql = """INSERT INTO examples VALUES (NULL, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
        SET (checksum, characters, by_teacher, "values") =
            (excluded.checksum, excluded.characters, excluded.by_teacher, excluded."values")"""
    for each in examples:
        values, by_teacher = json.dumps(each.values, ensure_ascii=False), json.dumps(sorted(each.by_teacher))
        characters = len(each.text) + len(values)
        connection.execute(sql, [each.id, each.checksum, characters, by_teacher, values, each.text])


def _tag(
    connection: sqlite3.Connection, examples: Iterable[StoredExample], *, known: Container[str], now: float
) -> None:
    connection.executemany(
        """INSERT INTO tags VALUES (?, ?, ?, ?)
        ON CONFLICT (example, tag) DO UPDATE SET taught_at = excluded.taught_at""",
        ((each.id, tag, now, each.id in known) for each in examples for tag in each.tags),
    )


def _revise(connection: sqlite3.Connection, *, tuned_on: int | None = None, breaks: bool = False) -> None:
    """After a change. One that `breaks` the lineage leaves nothing that was fitted before it in use."""
    if tuned_on is None:
        (tuned_on,) = connection.execute("SELECT count(*) FROM examples").fetchone()
    connection.execute(
        "UPDATE task SET tuned_on = ?, version = ?", [tuned_on, _version(connection, tuned_on)]
    )
    if breaks:
        connection.execute("UPDATE task SET lineage = ?, report = NULL", [secrets.token_hex(8)])


def _version(connection: sqlite3.Connection, tuned_on: object) -> str:
    checksums = b"".join(
        row[0] for row in connection.execute("SELECT checksum FROM examples ORDER BY position")
    )
    return digest("task", _definition(connection).what_shapes_the_answers(), str(tuned_on), checksums)[
        :12
    ].hex()
