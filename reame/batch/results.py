"""What an answer adds to its row, and the reasons to doubt it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from reame.batch.plan import Planned
from reame.batch.question import LABEL, Question, as_text
from reame.batch.work import Answer
from reame.decide.checking import check
from reame.files.rows import Json, dump_json, parse_json, unused_name

_LABEL_COLUMNS = (LABEL, "confidence", "runner_up")


@dataclass
class Value:
    """What an answer says of one of the question's fields."""

    text: str
    confidence: float | None = None
    is_flagged: bool = False
    """It is to be checked, whatever its confidence."""


@dataclass
class Result:
    row: Planned
    added: Json = field(default_factory=dict)
    """Our columns, under their usual names."""
    parsed: Any = None
    """The answer under a schema."""
    values: dict[str, Value] = field(default_factory=dict)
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

    def hold_to(self, thresholds: Mapping[str, float]) -> None:
        """Doubts each value whose confidence is below its field's threshold."""
        low = {
            name: value.confidence
            for name, value in self.values.items()
            if value.confidence is not None and value.confidence < thresholds[name] and not value.is_flagged
        }
        if low:
            runner_up = self.added.get("runner_up")
            self.doubt(
                f"low confidence: {f'it may be {runner_up}' if runner_up else ', '.join(low)}",
                min(low.values()),
            )


def judge(question: Question, row: Planned, answer: Answer | None) -> Result:
    """Finds every reason for doubt but a low confidence, whose threshold may come from other rows."""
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
    elif question.schema is not None:
        _add_fields(result, question, choice.get("confidences", {}))
    else:
        result.values[question.fields[0]] = Value(as_text(result.added["output"]))
        if choice["finish_reason"] == "length":
            result.doubt("cut short by the token limit", 0.5)
    if vote := choice.get("conclave"):
        _add_vote(result, vote, question.conclave)
    return result


def _add_label(result: Result, found: Json) -> None:
    confidence = round(found["confidence"], 4)
    result.added |= {name: found[name] for name in _LABEL_COLUMNS} | {"confidence": confidence}
    result.values[LABEL] = Value(found["label"], confidence)


def _add_vote(result: Result, vote: Json, candidates: int) -> None:
    consensus = vote["consensus"]
    # Without a majority all have finished, and those that were not counted were cut short.
    counted = vote["counted"] if 2 * consensus > candidates else candidates
    result.added["consensus"] = consensus
    split = [name for name, agreed in vote["fields"].items() if agreed < counted]
    for name, value in result.values.items():
        if value.confidence is None:
            value.confidence = vote["fields"].get(name, consensus) / counted
        value.is_flagged |= consensus < counted and (name in split or not split)
    if consensus < counted:
        where = f", on {', '.join(split)}" if split else ""
        result.doubt(f"split vote: {consensus} of {counted}{where}", consensus / counted)


def _add_fields(result: Result, question: Question, confidences: Mapping[str, float]) -> None:
    try:
        written = parse_json(result.added["output"])
    except (ValueError, RecursionError):
        result.fail("The answer was cut short. Raise --max-tokens or --ctx, or give strings a maxLength.")
        return
    result.parsed, found, guesses = check(written, question.schema or {}, result.row.entry.document)
    if result.parsed != written:
        result.added["output"] = dump_json(result.parsed)
    missing = result.added["not_found"] = [path for path, is_there in found.items() if not is_there]
    if kept := [path for path in missing if not any(_is_within(path, guess) for guess in guesses)]:
        result.doubt(f"not in the document: {', '.join(kept)}", 1 - len(kept) / len(found))
    for path, guess in guesses.items():
        result.doubt(f"{path} is left empty, since the document lacks the guess {dump_json(guess)}", 0.9)

    members = result.parsed if isinstance(result.parsed, dict) else {}
    for name in question.fields:
        is_whole = not question.schema_fields
        least = min(confidences.values(), default=None)
        confidence = least if is_whole else confidences.get(name, least)
        is_flagged = any(is_whole or _is_within(path, name) for path in missing)
        value = Value(as_text(result.parsed if is_whole else members.get(name)), confidence, is_flagged)
        result.values[name] = value
        if name in guesses:
            value.confidence = None


def _is_within(path: str, outer: str) -> bool:
    return path == outer or path.startswith((f"{outer}.", f"{outer}["))


class Layout:
    """The output's columns: the input's own, then `output`, the schema's fields, and the rest of ours."""

    def __init__(self, question: Question, own_columns: Iterable[str]) -> None:
        self.columns = list(own_columns)
        self.renamed: dict[str, str] = {}
        """Those of ours whose names were taken."""
        ours = ["output", *_LABEL_COLUMNS * bool(question.labels), *["consensus"] * (question.conclave > 1)]
        ours += ["error"] if question.schema is None else ["not_found", "error"]
        self._ours = {name: self._add(name, len(self.columns)) for name in ours}
        self._fields = {name: self._add(name, 1 - len(ours)) for name in question.schema_fields}
        rated = question.fields if question.schema is not None else ()
        self._confidences = {name: self._add(f"{name}_confidence", -1) for name in rated}

    def record(self, result: Result) -> Json:
        parsed = result.parsed if isinstance(result.parsed, dict) else {}
        added = {self._ours[name]: value for name, value in result.added.items()}
        added |= {column: parsed.get(name) for name, column in self._fields.items()}
        added |= {
            column: result.values[name].confidence if name in result.values else None
            for name, column in self._confidences.items()
        }
        blank = {column: None for name, column in self._ours.items() if name != "error"}
        values = blank | added
        return result.row.entry.fields | {name: values[name] for name in self.columns if name in values}

    def _add(self, name: str, place: int) -> str:
        self.columns.insert(place, column := unused_name(name, self.columns))
        if column != name:
            self.renamed[name] = column
        return column
