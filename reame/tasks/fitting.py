"""Fits one version of a task, and decides for each field whether the read-out or a prompt answers it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from reame.errors import RequestError
from reame.files.rows import listed
from reame.memory.ownership import digest
from reame.memory.tiers import CacheAccess
from reame.runtime.runtime import Runtime
from reame.tasks import readouts
from reame.tasks.cache import FITTED, TaskCache
from reame.tasks.example_states import ExampleStates
from reame.tasks.pace import Pace
from reame.tasks.prompting import Prompter, are_few
from reame.tasks.readouts import Example, Field, Kind, Readout
from reame.tasks.report import Doubt, FieldReport, Report
from reame.tasks.stored import Snapshot

_QUOTED_CHARACTERS = 200
_MOST_DOUBTS = 100
"""Of one field."""


@dataclass(frozen=True, kw_only=True)
class Fit:
    snapshot: Snapshot
    fields: dict[str, Field]
    readout: Readout | None
    read: tuple[str, ...]
    """The fields that the read-out answers."""
    prompter: Prompter | None
    report: Report
    size: int
    """Roughly, in bytes."""

    @property
    def can_answer(self) -> bool:
        return any(not field.problem for field in self.report.fields.values())


@dataclass(frozen=True)
class _Fitted:
    """The part of a fit that is costly, and so cached."""

    readout: Readout | None
    prompted: dict[str, float]
    """The accuracy of each field on which prompting did better."""
    problems: dict[str, str]
    size: int = 0


@dataclass(frozen=True)
class Fitter:
    runtime: Runtime
    cache: TaskCache
    access: CacheAccess
    snapshot: Snapshot
    states: ExampleStates
    pace: Pace

    def fit(self) -> Fit:
        stored, generates = self.snapshot.examples, self._can_prompt
        examples = [Example(each.text, each.values, each.by_teacher) for each in stored]
        fields, problems = self._fields(examples)
        # An embedding model can still tell which label's name is most like a text.
        fitted = self._cached(examples if examples or generates else _names_as_examples(fields), "latest")
        problems |= fitted.problems
        readout = fitted.readout
        learned = readout.report(self.snapshot.definition.precision) if readout else {}
        read = tuple(name for name in learned if name not in fitted.prompted)
        prompted = [field for field in fields if field.name not in (*read, *problems)]
        if not generates:
            problems |= {field.name: self._cannot_generate(field) for field in prompted}
            prompted = []

        by_name, reports = {field.name: field for field in fields}, {}
        for name in self.snapshot.definition.fields:
            reports[name] = FieldReport(
                kind=by_name[name].kind.value if name in by_name else Kind.LABEL.value,
                source="model",
                examples=sum(name in example.values for example in examples),
                accuracy=fitted.prompted.get(name),
                problem=problems.get(name),
            )
            if name in read and examples:
                reports[name] = _learned(reports[name], learned[name])
        doubts = [
            Doubt(
                example=stored[doubt.example].id,
                field=name,
                text=stored[doubt.example].text[:_QUOTED_CHARACTERS],
                message=doubt.message,
            )
            for name, report in (learned.items() if examples else ())
            for doubt in report.doubts[:_MOST_DOUBTS]
        ]
        return Fit(
            snapshot=self.snapshot,
            fields=by_name,
            readout=readout if read else None,
            read=read,
            prompter=self._prompter(prompted, examples) if prompted else None,
            report=Report(
                version=self.snapshot.version,
                model=self.runtime.memory.identity.name,
                examples=len(examples),
                fields=reports,
                doubts=tuple(doubts),
            ),
            size=fitted.size + sum(1000 + len(example.text) for example in examples),
        )

    @property
    def _can_prompt(self) -> bool:
        return self.runtime.reader.causal and not self.runtime.embeds

    def _fields(self, examples: Sequence[Example]) -> tuple[list[Field], dict[str, str]]:
        """Those that can be answered, and what is wrong with each of the others."""
        definition, fields, problems = self.snapshot.definition, list[Field](), {}
        for name in definition.fields:
            try:
                fields += readouts.fields_of(examples, definition.json_schema, [name])
            except RequestError as error:
                problems[name] = str(error)
        return fields, problems

    def _cached(self, examples: Sequence[Example], role: str) -> _Fitted:
        """A task has one entry for each role, so that a fit takes the place of the one before it."""
        shape = self.snapshot.definition.what_shapes_the_answers()
        tuned_on = self.snapshot.tuned_on or len(examples)
        role = "tuned" if tuned_on == len(examples) else role
        subject = digest(shape, str(tuned_on), *(example.fingerprint for example in examples)).hex()
        key = self.cache.key("read-out", str(readouts.VERSION), self.cache.saved_as or subject, role)
        for content in self.cache.load(key):
            if fitted := _decode(content, subject):
                self.cache.touch(self.access, [key], FITTED)
                return fitted
        # Always from the same earlier fit, so that the answers do not depend on what was cached.
        tuned = None if role == "tuned" else self._cached(examples[:tuned_on], "tuned").readout
        content = _encode(fitted := self._learn(examples, tuned), subject)
        self.cache.keep(self.access, key, content, FITTED)
        return replace(fitted, size=len(content))

    def _learn(self, examples: Sequence[Example], tuned: Readout | None) -> _Fitted:
        fields, _ = self._fields(examples)
        fields = [f for f in fields if f.kind is not Kind.GENERATED and any(e.weight(f) for e in examples)]
        problems = {}
        while fields:
            try:
                readout = readouts.fit(fields, examples, self.states, tuned)
            except RequestError as error:
                if error.param not in [field.name for field in fields]:
                    raise
                problems[str(error.param)] = str(error)
                fields = [field for field in fields if field.name != error.param]
            else:
                return _Fitted(readout, self._better_prompted(readout, fields, examples), problems)
        return _Fitted(None, {}, problems)

    def _better_prompted(
        self, readout: Readout, fields: Sequence[Field], examples: Sequence[Example]
    ) -> dict[str, float]:
        if not (self._can_prompt and are_few(examples)):
            return {}
        rivals = {name: report.accuracy or 0 for name, report in readout.report().items()}
        try:
            return self._prompter(fields, examples).outdoes(rivals, self.access, self.pace)
        except RequestError:  # The model has no chat template, or no room for such a prompt.
            return {}

    def _prompter(self, fields: Sequence[Field], examples: Sequence[Example]) -> Prompter:
        return Prompter(self.runtime, self.snapshot.definition, fields, examples)

    def _cannot_generate(self, field: Field) -> str:
        model, name = self.runtime.memory.identity.name, listed([field.name])
        if not any(field.name in example.values for example in self.snapshot.examples):
            return f"The field {name} has no examples, and {model} is an embedding model. Teach it some."
        return (
            f"The values of {name} are neither labels nor copied from the text, so they must be generated. "
            f"{model} is an embedding model, which cannot do that. Use a model that generates text."
        )


def _learned(report: FieldReport, found: readouts.FieldReport) -> FieldReport:
    figures = {
        name: getattr(found, name) for name in ("examples", "accuracy", "sure_share", "layer", "penalty")
    }
    return replace(report, source="learned", features=", ".join(found.features), **figures)


def _names_as_examples(fields: Sequence[Field]) -> list[Example]:
    return [
        Example(str(label).replace("_", " "), {field.name: field.value([label])})
        for field in fields
        for label in field.labels
        if isinstance(label, str) and label.strip()
    ]


def _encode(fitted: _Fitted, subject: str) -> bytes:
    header = json.dumps([subject, fitted.prompted, fitted.problems]).encode()
    return header + b"\n" + (fitted.readout.to_bytes() if fitted.readout else b"")


def _decode(content: bytes, subject: str) -> _Fitted | None:
    header, _, arrays = content.partition(b"\n")
    with suppress(ValueError):
        found, prompted, problems = json.loads(header)
        if found == subject:
            return _Fitted(Readout.from_bytes(arrays) if arrays else None, prompted, problems, len(content))
    return None
