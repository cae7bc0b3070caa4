"""What a teacher is asked, and which of its answers are believed.

It is shown one row's text, the fields' names and their labels. It never sees an example.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from reame.decide.checking.shapes import Shape
from reame.files.rows import Json, matching, parse_json
from reame.tasks.definition import Definition
from reame.tasks.readouts import Example, Field, Kind, fields_of
from reame.tasks.readouts.equality import label_key
from reame.tasks.readouts.spans.locating import locate
from reame.tasks.readouts.spans.words import Words

_LONGEST_REPLY = 20_000
_LONGEST_LABEL = 60
_MOST_LABELS_SHOWN = 1000
# If more than this share of the examples have a label of their own, many labels are still missing.
_NOVELTY = 0.2
_FEWEST_EXAMPLES = 10
_THINKING = re.compile(r".*</think>", re.DOTALL)
_TYPES: dict[type, set[str]] = {
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    list: {"array"},
    dict: {"object"},
    type(None): {"null"},
}


class Nonsense(ValueError):
    """A reply, or one of its values, cannot be right."""


class TeacherForm:
    def __init__(self, definition: Definition, fields: Sequence[Field], examples: Sequence[Example]) -> None:
        self._definition = definition
        self._entries = [_Entry(field, Shape.of(definition.json_schema or {}), examples) for field in fields]

    @property
    def new_labels(self) -> list[Any]:
        """Those that the teacher has added to people's."""
        return [label for entry in self._entries for label in entry.new_labels]

    def question(self, text: str) -> Json:
        root, properties = self._definition.json_schema or {}, {b.name: b.schema() for b in self._entries}
        schema = {"type": "object", "properties": properties, "required": [*properties]}
        schema |= {word: root[word] for word in ("$defs", "definitions") if word in root}
        lines = [
            self._definition.instruction,
            "Read the user's text, and answer with one JSON object. Its keys:",
        ]
        system = "\n".join([*filter(None, lines), *(entry.description() for entry in self._entries)])
        return {
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": text}],
            "temperature": 0,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": schema | {"additionalProperties": False}},
            },
        }

    def read(self, text: str, reply: str) -> Json:
        """The values that can be right. A field is also left out if the teacher finds that no label fits."""
        said, values, faults = self._parse(reply), dict[str, Any](), []
        for entry in self._entries:
            try:
                if not (keys := matching(entry.name, said)):
                    raise Nonsense(f"Its answer has no {entry.name!r}.")
                values |= entry.read(text, said[keys[0]])
            except Nonsense as fault:
                faults.append(fault)
        if len(faults) == len(self._entries):
            raise faults[0]
        return values

    def _parse(self, reply: str) -> Json:
        """Servers that ignore the schema put words around the object, or give a bare label."""
        reply = _THINKING.sub("", reply, count=1) if "</think>" in reply else reply
        with suppress(ValueError, RecursionError):
            if len(reply) <= _LONGEST_REPLY:
                said: Json = parse_json(reply[reply.index("{") : reply.rindex("}") + 1])
                json.dumps(said, ensure_ascii=False).encode()
                return said
        if len(self._entries) == 1 and self._entries[0].knows(bare := reply.strip().strip('"')):
            return {self._entries[0].name: bare}
        raise Nonsense(f"Its answer is no JSON object: {reply[:_LONGEST_LABEL]!r}.")


class _Entry:
    """One field of the form."""

    def __init__(self, field: Field, root: Shape, examples: Sequence[Example]) -> None:
        self.name = field.name
        self._field = field
        self._declared = root.field(field.name).schemas
        given = [each for each in examples if each.weight(field)]
        self._is_new = not given
        self._is_by_people = any(field.name not in each.by_teacher for each in given)
        self._labels = {label_key(label): label for label in field.labels}
        self._first_labels = len(self._labels)
        is_offered = bool(fields_of([], root.root, [field.name])[0].labels)
        self._is_closed = is_offered or (field.is_chosen and self._is_by_people and _seem_all(field, given))

    @property
    def new_labels(self) -> list[Any]:
        return [*self._labels.values()][self._first_labels :] if self._is_by_people else []

    def knows(self, label: str) -> bool:
        return label_key(label) in self._labels

    def schema(self) -> Json:
        if self._declared:
            return self._declared[0]
        one: Json = {"type": "number" if self._field.type == "number" else "string"}
        if self._field.is_plural:
            return {"type": "array", "items": {"enum": [*self._field.labels]} if self._is_closed else one}
        return {"enum": [*self._field.labels, None]} if self._is_closed else {"type": [one["type"], "null"]}

    def description(self) -> str:
        field, labels = self._field, _json([*self._labels.values()][:_MOST_LABELS_SHOWN])
        if field.is_copied:
            what = "a list of values" if field.is_plural else "a value"
            what += ", copied exactly from the text. It is null if the text has none."
        elif self._is_closed:
            what = f"a list of any of {labels}." if field.is_plural else f"one of {labels}."
            what += " It is null if none fits." * (not field.is_plural and not self._declared)
        elif self._labels:
            what = f"{'a list of labels' if field.is_plural else 'a label'}. Prefer those in use: {labels}."
        else:
            what = "a short label, or else a value copied exactly from the text." if self._is_new else "text."
        return f"- {_json(self.name)}: {_json(self._declared[0]) if self._is_shaped else what}" + "".join(
            f" {each['description']}"
            for each in self._declared[:1]
            if "description" in each and not self._is_shaped
        )

    def read(self, text: str, value: Any) -> Json:
        field, items = self._field, self._field.items(value)
        if field.kind is Kind.GENERATED:
            return self._read_free(text, value if items else None)
        if any(isinstance(item, dict | list) for item in items) or (len(items) > 1 and not field.is_plural):
            raise Nonsense(f"Its {self.name!r} has the wrong form.")
        if field.is_chosen:
            items = [self._label(item) for item in items]
        elif missing := [item for item in items if not locate(Words(text), item).places]:
            raise Nonsense(
                f"Its {self.name!r} is {_json(missing[0])[:_LONGEST_LABEL]}, which is not in the text."
            )
        is_undecided = field.kind is Kind.LABEL and not items and None not in field.labels
        return {} if is_undecided else {self.name: field.value(items)}

    @property
    def _is_shaped(self) -> bool:
        """Whether the schema says more of it than words would."""
        return bool(self._declared) and self._field.kind is Kind.GENERATED

    def _read_free(self, text: str, value: Any) -> Json:
        listed = [each.get("type", ()) for each in self._declared]
        allowed = {name for each in listed for name in ([each] if isinstance(each, str) else each)}
        kinds = next(names for kind, names in _TYPES.items() if isinstance(value, kind))
        if allowed and value is not None and allowed.isdisjoint(kinds):
            raise Nonsense(f"Its {self.name!r} has the wrong type.")
        if value is None and not self._is_new:
            return {}
        if self._is_new and isinstance(value, str) and len(value) <= _LONGEST_LABEL and value not in text:
            value = self._label(value)  # Nobody knows the field's kind yet, and this may be a label.
        return {self.name: value}

    def _label(self, label: Any) -> Any:
        if not self.knows(label) and (self._is_closed or len(str(label)) > _LONGEST_LABEL):
            raise Nonsense(f"Its {self.name!r} is {_json(label)[:_LONGEST_LABEL]}, which is no label.")
        return self._labels.setdefault(label_key(label), label)


def _seem_all(field: Field, examples: Sequence[Example]) -> bool:
    """Whether the examples seem to have all the labels that there are."""
    counts = Counter(label_key(item) for each in examples for item in field.items(each.values[field.name]))
    singles = sum(count == 1 for count in counts.values())
    return len(counts) > 1 and (counts.total() < _FEWEST_EXAMPLES or singles <= _NOVELTY * counts.total())


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
