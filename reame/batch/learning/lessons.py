"""Makes examples of the rows that people have filled in, and teaches them to a task."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from reame.batch.learning.cells import Cell, Standing, is_same
from reame.batch.learning.keeping import KeptTask
from reame.files.outputs.cells import cell_text
from reame.files.rows import Json, listed
from reame.memory.ownership import digest
from reame.tasks.examples import GivenExample, example_id
from reame.tasks.readouts import Example, Field, Kind, fields_of
from reame.tasks.readouts.equality import label_key
from reame.tasks.readouts.spans.locating import locate
from reame.tasks.readouts.spans.words import Words
from reame.tasks.report import Doubt, Report

# In a task's metadata: hashes of people's values that were corrected in an output. The sheet that they came
# from still has them, and would otherwise undo the correction the next time that it is run.
_REPLACED = "replaced"
# And of those that were confirmed there, so that nobody is asked to check them a second time.
_CONFIRMED = "confirmed"
_MOST_HASHES = 10_000


@dataclass(frozen=True)
class FilledRow:
    name: str
    text: str
    cells: Mapping[str, Cell]
    tags: tuple[str, ...]


class Counts(NamedTuple):
    added: int
    corrected: int
    total: int


class Lessons:
    """What a task and some rows know between them."""

    def __init__(self, task: KeptTask, rows: Sequence[FilledRow]) -> None:
        self._task = task
        self._definition = task.definition()
        self._stored = {example.id: example for example in task.examples()}
        self._replaced = dict.fromkeys(self._definition.metadata.get(_REPLACED, ()))
        self._confirmed = dict.fromkeys(self._definition.metadata.get(_CONFIRMED, ()))
        self._new: dict[str, dict[str, tuple[Cell, FilledRow]]] = defaultdict(dict)
        self._tags: dict[str, dict[str, None]] = defaultdict(dict)
        self.names: dict[str, str] = {}
        """Of a row that has each example, by the example's id."""
        self.conflicts: dict[str, list[str]] = defaultdict(list)
        """By the id of an example to which two rows give different values."""
        self.outdated = 0
        self.examples = [Example(each.text, each.values, each.by_teacher) for each in self._stored.values()]
        self.examples += [each for each in map(_without_blanks, rows) if each.values]
        self.fields = fields_of(self.examples, self._definition.json_schema, self._definition.fields)
        for row in sorted(
            rows, key=lambda row: all(c.standing < Standing.CHECKED for c in row.cells.values())
        ):
            self._add(row)

    def teach(self) -> Counts:
        hashes = {
            _REPLACED: [*self._replaced][-_MOST_HASHES:],
            _CONFIRMED: [*self._confirmed][-_MOST_HASHES:],
        }
        if any(each != self._definition.metadata.get(name, []) for name, each in hashes.items()):
            self._task.define(metadata=self._definition.metadata | hashes)
        corrected = 0
        for teacher in (False, True):
            if examples := [*self._examples(by_teacher=teacher)]:
                corrected += self._task.add(examples, teacher=teacher).corrected * (not teacher)
        added = sum(key not in self._stored for key, cells in self._new.items() if cells)
        return Counts(added, corrected, len(self._stored) + added)

    def own(self, text: str, cells: Mapping[str, Cell]) -> dict[str, Cell]:
        """A row's cells that hold a person's value, which has not been corrected since."""
        key = example_id(text)
        return {
            name: cell
            for name, cell in self._meaningful(cells).items()
            if cell.standing > Standing.TEACHER and not self._is_outdated(key, name, cell)
        }

    def known(self, text: str) -> Json:
        """What people have said of a text, anywhere."""
        return self._known(example_id(text))

    def doubts(self, report: Report) -> list[Doubt]:
        """Those that no person has looked into."""
        return [
            each
            for each in report.doubts
            if _hash(each.example, each.field, self._known(each.example).get(each.field))
            not in self._confirmed
        ]

    def strays(self) -> Iterator[str]:
        """Names the new values that are to be copied, but are not in their texts."""
        copied = {field.name: field for field in self.fields if field.is_copied}
        for name, (cell, row) in (each for cells in self._new.values() for each in cells.items()):
            for item in copied[name].items(cell.value) if name in copied else ():
                if not locate(Words(row.text), item).places:
                    yield f"{row.name}: Its {name!r} is {_shown(item)}, which is not in its text."

    def _add(self, row: FilledRow) -> None:
        key = example_id(row.text)
        self.names.setdefault(key, row.name)
        for name, cell in self._meaningful(row.cells).items():
            if cell.standing is Standing.CHECKED:
                self._replaced.pop(_hash(key, name, cell.value), None)
            if cell.replaces:
                hashes = self._confirmed if _agree(cell.replaces.value, cell.value) else self._replaced
                hashes[_hash(key, name, cell.replaces.value)] = None
            if self._is_outdated(key, name, cell):
                self.outdated += 1
            elif not self._is_old_news(key, name, cell):
                self._tags[key] |= dict.fromkeys(row.tags)
                self._settle(key, name, cell, row)

    def _settle(self, key: str, name: str, cell: Cell, row: FilledRow) -> None:
        rival, its_row = self._new[key].get(name, (cell, row))
        if min(rival.standing, cell.standing) > Standing.TEACHER and not _agree(rival.value, cell.value):
            self.conflicts[key].append(
                f"{its_row.name} and {row.name} have the same text, but their {name!r} is "
                f"{_shown(rival.value)} and {_shown(cell.value)}."
            )
        if cell.standing >= rival.standing:
            self._new[key][name] = cell, row

    def _meaningful(self, cells: Mapping[str, Cell]) -> dict[str, Cell]:
        return {f.name: cells[f.name] for f in self.fields if f.name in cells and _is_meant(cells[f.name], f)}

    def _is_outdated(self, key: str, name: str, cell: Cell) -> bool:
        if cell.standing is Standing.TYPED:
            is_suspect = _hash(key, name, cell.value) in self._replaced
        else:
            is_suspect = cell.standing is Standing.REPEATED and name in self._by_people(key)
        return is_suspect and not _agree(self._known(key).get(name, cell.value), cell.value)

    def _is_old_news(self, key: str, name: str, cell: Cell) -> bool:
        """Such a cell does not make its file a source of the example."""
        if cell.standing is Standing.TEACHER:
            return key in self._stored and name in self._stored[key].values
        return cell.standing is Standing.REPEATED and name in self._by_people(key)

    def _by_people(self, key: str) -> Json:
        each = self._stored.get(key)
        return (
            {name: value for name, value in each.values.items() if name not in each.by_teacher}
            if each
            else {}
        )

    def _known(self, key: str) -> Json:
        new = self._new.get(key, {}).items()
        return self._by_people(key) | {name: c.value for name, (c, _) in new if c.standing > Standing.TEACHER}

    def _examples(self, *, by_teacher: bool) -> Iterable[GivenExample]:
        for key, cells in self._new.items():
            taken = {
                n: each for n, each in cells.items() if (each[0].standing is Standing.TEACHER) == by_teacher
            }
            if taken:
                text = next(iter(taken.values()))[1].text
                yield text, {name: cell.value for name, (cell, _) in taken.items()}, [*self._tags[key]]


def _without_blanks(row: FilledRow) -> Example:
    values = {name: cell.value for name, cell in row.cells.items() if cell.value is not None}
    by_teacher = frozenset(name for name in values if row.cells[name].standing is Standing.TEACHER)
    return Example(row.text, values, by_teacher)


def _is_meant(cell: Cell, field: Field) -> bool:
    """A blank copied field means absent. A blank label means not given, unless someone has confirmed it."""
    may_be_none = field.kind is Kind.TAGS or None in field.labels
    return cell.value is not None or field.is_copied or (may_be_none and not cell.is_idle)


def _agree(one: Any, other: Any) -> bool:
    return label_key(one) == label_key(other) or is_same(one, other)


def _hash(key: str, name: str, value: Any) -> str:
    return digest(key, name, label_key(value))[:8].hex()


def _shown(value: Any) -> str:
    return "blank" if value is None else listed([cell_text(value)])
