"""What is asked of every row of a table or a folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from reame.batch.plan import RowRequest
from reame.batch.template import Template
from reame.batch.work import Request
from reame.config.text import with_line_feeds
from reame.decide.checking.shapes import Shape
from reame.decide.confidence import WHOLE
from reame.errors import RequestError
from reame.files.rows import Json, Row, dump_json, listed, matching
from reame.protocol.endpoints import CHAT
from reame.request.labels import INPUT, Labels

LABEL = "label"


@dataclass(frozen=True, kw_only=True)
class Question:
    template: Template
    system: str | None = None
    labels: Labels = ()
    schema: Json | None = None
    conclave: int = 1
    defaults: Json
    """Further fields of each request."""

    @cached_property
    def schema_fields(self) -> list[str]:
        return Shape.of(self.schema or {}).field_names

    @property
    def fields(self) -> list[str]:
        """The parts of an answer that are each right or wrong."""
        return [LABEL] if self.labels else self.schema_fields or [WHOLE]

    @property
    def is_free_text(self) -> bool:
        return not self.labels and self.schema is None and self.conclave == 1

    def entry(self, row: Row) -> RowRequest:
        try:
            values = self._values(row)
        except RequestError as error:
            return RowRequest(row.fields, error=str(error))
        return RowRequest(
            row.fields, self.request(self.template.fill(values)), document="\n".join(values.values())
        )

    def prompt(self, row: Row) -> str:
        return self.template.fill(self._values(row))

    def request(self, prompt: str) -> Request:
        opening = [] if self.system is None else [{"role": "system", "content": self.system}]
        body: Json = {"messages": [*opening, {"role": "user", "content": prompt}], "conclave": self.conclave}
        if self.labels:
            body["labels"] = dict(self.labels) if isinstance(self.labels, Mapping) else list(self.labels)
            body["label_template"] = self.template.fill(dict.fromkeys(self.template.columns, INPUT))
        elif self.schema is not None:
            body["response_format"] = {"type": "json_schema", "json_schema": {"schema": self.schema}}
        else:  # Or a server's own --schema or --labels would apply.
            body["response_format"] = {"type": "text"}
        return Request(CHAT, body | self.defaults)

    def _values(self, row: Row) -> dict[str, str]:
        if row.error:
            raise RequestError(row.error)
        values = {name: _value(name, row.fields | row.content) for name in self.template.columns}
        if not any(values.values()):  # The model would make an answer up.
            raise RequestError(f"The row has nothing in {listed(values)}.")
        return values


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return with_line_feeds(value or "").strip()
    return dump_json(value)


def _value(name: str, fields: Json) -> str:
    if len(found := matching(name, fields)) != 1:
        raise RequestError(f"The row has {'more than one' if found else 'no'} {name!r}.")
    text = as_text(fields[found[0]])
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise RequestError(f"Character {error.start + 1} of {name!r} is not valid text.") from None
    return text
