"""The public data sets, read from a folder that holds clones of their repositories."""

import csv
import json
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

Row = tuple[str, dict[str, Any]]

_POLYAI = "task-specific-datasets"
_RECEIPT_FIELDS = ("company", "date", "address", "total")
_TEST_RECEIPTS = 200


@dataclass(frozen=True)
class DataSet:
    examples: list[Row]
    spare: list[Row]
    """Training rows that are not among the examples. Settings are chosen on these."""
    test: list[Row]
    """Shuffled, so that the first few are a fair sample."""
    measure: str
    """"accuracy", or "F1" where most values are absent."""


def banking77(folder: Path, per_label: int | None = None, count: int | None = None) -> DataSet:
    def read(name: str) -> list[Row]:
        with (folder / _POLYAI / "banking_data" / name).open(encoding="utf-8", newline="") as file:
            return _shuffled([(row["text"], {"intent": row["category"]}) for row in csv.DictReader(file)])

    rows, seen = read("train.csv"), Counter[str]()
    if per_label is None:
        return DataSet(rows[:count], rows[count:], read("test.csv"), "accuracy")
    examples, spare = [], []
    for row in rows:
        seen[label := row[1]["intent"]] += 1
        (examples if seen[label] <= per_label else spare).append(row)
    return DataSet(examples, _shuffled(spare), read("test.csv"), "accuracy")


def sroie(folder: Path, count: int) -> DataSet:
    """A receipt's text is its transcribed lines, in the order of its file."""
    rows = []
    for key in sorted((folder / "ICDAR-2019-SROIE" / "data" / "key").iterdir()):
        lines = (key.parent.parent / "box" / f"{key.stem}.csv").read_text("utf-8").splitlines()
        text = "\n".join(line.split(",", 8)[8] for line in lines if line.count(",") >= 8)
        values = json.loads(key.read_text("utf-8"))
        rows.append((text, {name: values.get(name) or None for name in _RECEIPT_FIELDS}))
    rows = _shuffled(rows)
    return DataSet(rows[:count], rows[count:-_TEST_RECEIPTS], rows[-_TEST_RECEIPTS:], "accuracy")


def slots(folder: Path, name: str, examples: str, says_what_was_asked: bool) -> DataSet:
    """Each row is a caller's turn. Some come with the slots that the caller had just been asked for."""

    def read(part: str) -> list[Any]:
        return list(json.loads((folder / _POLYAI / "span_extraction" / name / part).read_text("utf-8")))

    training = read("train_0.json")
    fields = sorted({label["slot"] for turn in training for label in turn.get("labels", ())})

    def row(turn: Any) -> Row:
        text, values = turn["userInput"].get("text", ""), dict.fromkeys(fields)
        for label in turn.get("labels", ()):
            values[label["slot"]] = text[
                label["valueSpan"].get("startIndex", 0) : label["valueSpan"]["endIndex"]
            ]
        asked = turn.get("context", {}).get("requestedSlots") if says_what_was_asked else None
        return (f"Asked for: {', '.join(asked)}\n{text}" if asked else text), values

    def rows(turns: list[Any]) -> list[Row]:
        return [each for each in map(row, turns) if each[0].strip()]

    taught = rows(read(examples))
    spare = _shuffled([each for each in rows(training) if each not in taught])
    return DataSet(taught, spare, _shuffled(rows(read("test.json"))), "F1")


def nlupp(folder: Path) -> DataSet:
    """The banking domain's intents, with two of its twenty folds as examples."""

    def read(folds: range) -> list[Row]:
        files = [folder / _POLYAI / "nlupp" / "data" / "banking" / f"fold{fold}.json" for fold in folds]
        turns = [turn for file in files for turn in json.loads(file.read_text("utf-8"))]
        return _shuffled([(turn["text"], {"intents": turn.get("intents", [])}) for turn in turns])

    return DataSet(read(range(2)), read(range(2, 10)), read(range(10, 20)), "F1")


def sib200(folder: Path, language: str, count: int) -> DataSet:
    def read(part: str) -> list[Row]:
        path = folder / "sib-200" / "data" / "annotated" / language / f"{part}.tsv"
        with path.open(encoding="utf-8", newline="") as file:
            return [(row["text"], {"topic": row["category"]}) for row in csv.DictReader(file, delimiter="\t")]

    rows = _shuffled(read("train"))
    return DataSet(rows[:count], rows[count:], _shuffled(read("dev") + read("test")), "accuracy")


def _shuffled(rows: list[Row]) -> list[Row]:
    random.Random(0).shuffle(rows)
    return rows


DATA_SETS: dict[str, Callable[[Path], DataSet]] = {
    "sroie-100": partial(sroie, count=100),
    "sroie-10": partial(sroie, count=10),
    "restaurants": partial(slots, name="restaurant8k", examples="train_6.json", says_what_was_asked=True),
    "restaurants-bare": partial(
        slots, name="restaurant8k", examples="train_6.json", says_what_was_asked=False
    ),
    "buses": partial(slots, name="dstc8/Buses_1", examples="train_3.json", says_what_was_asked=True),
    "banking77": partial(banking77, per_label=10),
    **{f"banking77-{count}": partial(banking77, count=count) for count in (1000, 2500, 5000, 10000)},
    "nlu++": nlupp,
    "italian": partial(sib200, language="ita_Latn", count=300),
}
