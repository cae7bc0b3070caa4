"""What an answer adds to its row, and the reasons to doubt it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from reame.batch.plan import Planned
from reame.batch.question import Question
from reame.batch.work import Answer
from reame.decide.checking import check
from reame.decide.checking.shapes import Shape
from reame.files.rows import Json, parse_json, unused_name

# Below this, the model gives the other labels more than one chance in five.
LEAST_CONFIDENCE = 0.8
_LABEL_COLUMNS = ("label", "confidence", "runner_up")


@dataclass
class Result:
    row: Planned
    added: Json = field(default_factory=dict)
    """Our columns, under their usual names."""
    parsed: Any = None
    """The answer under a schema."""
    confidence: float | None = None
    """A label's probability, or the winner's share of a vote."""
    doubts: list[str] = field(default_factory=list)
    sureness: float = 1
    """It only puts the rows to check in order."""

    @property
    def error(self) -> str:
        return str(self.added.get("error", ""))

    def doubt(self, why: str, sureness: float) -> None:
        self.doubts.append(why)
        self.sureness *= sureness

    def fail(self, error: str) -> None:
        self.added["error"] = error
        self.doubts.append(error)
        self.sureness = -1  # Below even a row of which nothing was found.


def judge(question: Question, row: Planned, answer: Answer | None) -> Result:
    result = Result(row)
    if answer is None or answer.error:
        result.fail(answer.error if answer else row.entry.error)
        return result
    if row.entry.doubt:
        result.doubt(row.entry.doubt, 0.9)
    choice = answer.body["choices"][0]
    result.added["output"] = choice["message"]["content"]
    if found := choice.get("classification"):
        _add_label(result, found)
    if vote := choice.get("conclave"):
        _add_vote(result, vote)
    is_cut = choice["finish_reason"] == "length"
    if question.schema is not None:
        _add_fields(result, question.schema)
    elif is_cut:
        result.doubt("cut short by the token limit", 0.5)
    return result


def _add_label(result: Result, found: Json) -> None:
    confidence = result.confidence = round(found["confidence"], 4)
    result.added |= {name: found[name] for name in _LABEL_COLUMNS} | {"confidence": confidence}
    if confidence < LEAST_CONFIDENCE:
        result.doubt(f"low confidence: it may be {found['runner_up']}", confidence)


def _add_vote(result: Result, vote: Json) -> None:
    consensus, counted = vote["consensus"], vote["counted"]
    result.added["consensus"] = consensus
    result.confidence = consensus / counted
    if consensus < counted:
        split = ", ".join(name for name, agreed in vote["fields"].items() if agreed < counted)
        result.doubt(f"split vote: {consensus} of {counted}{split and f', on {split}'}", result.confidence)


def _add_fields(result: Result, schema: Json) -> None:
    try:
        result.parsed = parse_json(result.added["output"])
    except (ValueError, RecursionError):
        result.fail("The answer was cut short. Raise --max-tokens or --ctx, or give strings a maxLength.")
        return
    found = check(result.parsed, schema, result.row.entry.document)
    missing = result.added["not_found"] = [path for path, is_there in found.items() if not is_there]
    if missing:
        result.doubt(f"not in the document: {', '.join(missing)}", 1 - len(missing) / len(found))


class Layout:
    """The output's columns: the input's own, then `output`, the schema's fields, and the rest of ours."""

    def __init__(self, question: Question, own_columns: Iterable[str]) -> None:
        self.columns = list(own_columns)
        self.renamed: dict[str, str] = {}
        """Those of ours whose names were taken."""
        ours = ["output", *_LABEL_COLUMNS * bool(question.labels), *["consensus"] * (question.conclave > 1)]
        ours += ["error"] if question.schema is None else ["not_found", "error"]
        self._ours = {name: self._add(name, len(self.columns)) for name in ours}
        fields = Shape.of(question.schema or {}).field_names
        self._fields = {name: self._add(name, 1 - len(ours)) for name in fields}

    def record(self, result: Result) -> Json:
        parsed = result.parsed if isinstance(result.parsed, dict) else {}
        added = {self._ours[name]: value for name, value in result.added.items()}
        added |= {column: parsed.get(name) for name, column in self._fields.items()}
        blank = {column: None for name, column in self._ours.items() if name != "error"}
        values = blank | added
        return result.row.entry.fields | {name: values[name] for name in self.columns if name in values}

    def _add(self, name: str, place: int) -> str:
        self.columns.insert(place, column := unused_name(name, self.columns))
        if column != name:
            self.renamed[name] = column
        return column
