"""What a task is asked to do, apart from its examples."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from reame.decide.checking.shapes import Shape
from reame.errors import RequestError
from reame.files.rows import Json, column_key, listed
from reame.request.options import refusal
from reame.request.schemas import schema_of, to_json

MOST_FIELDS = 100
_LARGEST_JSON = 1_000_000
# It becomes a file's name, which may take 255 bytes.
_NAME = re.compile(r"[^\W_][\w.-]{0,49}")
_FieldName = Annotated[str, Field(min_length=1, max_length=200)]


def read_name(name: object) -> str:
    """Case does not count, since it does not on every disk."""
    if isinstance(name, str) and _NAME.fullmatch(plain := unicodedata.normalize("NFC", name.lower())):
        return plain
    raise RequestError(
        "A task's name has 1 to 50 letters, digits, '-', '_' or '.', and starts with a letter or a digit.",
        "task",
    )


class DefinitionKeywords(TypedDict, total=False):
    """What is left out, or None, stays as it was."""

    schema: Json | type[BaseModel] | None
    fields: Sequence[str] | None
    precision: float | None
    instruction: str | None
    metadata: Mapping[str, Any] | None


class AnswerKeywords(TypedDict, total=False):
    """They mean what they do in any request."""

    user: str | None
    cache_prompt: bool | None
    store: bool | None
    cache_salt: str | None
    service_tier: Literal["flex", "default", "priority"] | None


class Definition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    json_schema: Json | None = Field(default=None, alias="schema")
    fields: tuple[_FieldName, ...] = ()
    """Empty until a schema, the caller or the first examples have named them."""
    precision: Annotated[float, Field(gt=0, lt=1)] = 0.95
    instruction: Annotated[str, Field(max_length=10_000)] = ""
    """The model reads it before every text."""
    metadata: Json = {}
    """The caller's own. It has no bearing on answers."""

    @field_validator("json_schema", mode="before")
    @classmethod
    def _of_an_object(cls, schema: Any) -> Any:
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            schema = schema_of(schema)
        try:
            if schema is None or (isinstance(schema, dict) and Shape.of(schema).field_names):
                return schema
        except (TypeError, AttributeError):
            pass
        raise ValueError("it must be the JSON Schema of an object, with a property for each field")

    @field_validator("json_schema", "metadata")
    @classmethod
    def _as_stored(cls, value: Json | None) -> Any:
        if len(text := to_json(value)) > _LARGEST_JSON:
            raise ValueError(f"as JSON it may have {_LARGEST_JSON:,} characters")
        return json.loads(text)

    @field_validator("fields")
    @classmethod
    def _few_and_distinct(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) > MOST_FIELDS:
            raise ValueError(f"a task may have {MOST_FIELDS}")
        if len(set(map(column_key, names))) < len(names):
            raise ValueError(f"some of {listed(names)} differ only in case or spacing")
        return names

    def changed(self, given: Mapping[str, object]) -> "Definition":
        """Fields are added and never dropped, so that no example loses a value."""
        new = _parse(self.to_dict() | {name: value for name, value in given.items() if value is not None})
        declared = Shape.of(new.json_schema).field_names if new.json_schema else []
        known = {column_key(name): name for name in self.fields}
        for name in declared:
            if (spelt := known.setdefault(column_key(name), name)) != name:
                raise RequestError(f"Invalid schema: its field {name!r} is known as {spelt!r}.", "schema")
        for name in new.fields:
            known.setdefault(column_key(name), name)
        return _parse(new.to_dict() | {"fields": [*known.values()]})

    def to_dict(self) -> Json:
        return self.model_dump(by_alias=True)

    def what_shapes_the_answers(self) -> str:
        return self.model_dump_json(exclude={"metadata"})


def _parse(given: Json) -> Definition:
    try:
        return Definition.model_validate(given)
    except ValidationError as invalid:
        raise refusal(invalid) from None
