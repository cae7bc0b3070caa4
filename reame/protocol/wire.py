"""How a request's JSON is read: each field is honoured, known to be harmless, or refused by name."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler, ValidationError, model_validator
from pydantic_core import from_json

from reame.errors import RequestError

# A prompt of a million tokens is about half of this.
MOST_BODY_BYTES = 8 << 20

# What pydantic puts among the steps to a value: that it is a key, or which type of a union was tried.
_LABEL = re.compile(r"str|int|float|bool|[\w-]*\[.*\]")
_MOST_ERRORS = 8
# No other thread runs while JSON is decoded, and so many lists or objects take about 0.2 s.
_MOST_BRACKETS = 500_000


class WireObject(BaseModel):
    """A JSON object in a request. A null is the same as a field that is absent."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    ignored: ClassVar[frozenset[str]] = frozenset()
    """Fields that have no bearing on the answer."""

    unsupported: ClassVar[Mapping[str, tuple[object, ...]]] = {}
    """Fields that Reame cannot honour, each with the values that ask for nothing and so may pass."""

    @model_validator(mode="before")
    @classmethod
    def _screen(cls, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise RequestError("Input should be a JSON object")
        given = {name: value for name, value in data.items() if value is not None and name not in cls.ignored}
        for name in ("type", "role"):  # An object of another kind has other fields, which are not the reason.
            if isinstance(kind := given.get(name), str) and (field := cls.model_fields.get(name)):
                kinds = [each for each in get_args(field.annotation) if isinstance(each, str)]
                if kinds and kind not in kinds:
                    raise unsupported(f"The {name} {kind[:64]!r}", name, f", which takes {_either(kinds)}")
        fields = [field.alias or name for name, field in cls.model_fields.items()]
        for name, value in given.items():
            if name in cls.unsupported:
                # Types are compared because False == 0, and "logprobs": 0 does ask for something.
                idle = cls.unsupported[name]
                if not any(type(value) is type(each) and value == each for each in idle):
                    raise unsupported("This field", name, f", except as {_either(idle)}" if idle else "")
            elif name not in fields:
                nearest = difflib.get_close_matches(name[:64], fields, n=1)
                hint = f". Did you mean '{nearest[0]}'?" if nearest else ""
                raise RequestError(f"There is no such field{hint}", name, "unknown_parameter")
        return given

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """Describes what `_screen` lets through."""
        schema = handler.resolve_ref_schema(handler(core))
        required = schema.get("required", ())
        described = {
            name: each if name in required else {"anyOf": [each, {"type": "null"}]}
            for name, each in schema["properties"].items()
        }
        ignored = {name: {"description": "Ignored."} for name in sorted(cls.ignored)}
        idle = {name: {"enum": [*values, None]} for name, values in cls.unsupported.items()}
        schema.update(properties=described | ignored | idle, additionalProperties={"type": "null"})
        return schema


Body = TypeVar("Body", bound=WireObject)


def unsupported(what: str, param: str | None = None, more: str = "") -> RequestError:
    return RequestError(f"{what} is not supported by Reame{more}", param, "unsupported_parameter")


def _either(values: Iterable[object]) -> str:
    return " or ".join(repr(each) if isinstance(each, str) else json.dumps(each) for each in values)


def parse_fields(fields: Mapping[str, object], kind: type[Body]) -> Body:
    """For what comes in a form, or in a line of a batch."""
    return parse(json.dumps(dict(fields)).encode(), kind)


def parse(data: bytes | bytearray, kind: type[Body]) -> Body:
    try:
        # Not model_validate_json, which with our validators holds the interpreter four times as long.
        return kind.model_validate(_decode(data))
    except ValidationError as error:
        # A union has an error for each of its members. One with a code of ours says the most.
        problems = [
            explain(each) for each in error.errors(include_url=False, include_input=False)[:_MOST_ERRORS]
        ]
        raise next((each for each in problems if each.code), problems[0]) from None


def _decode(data: bytes | bytearray) -> object:
    if data.count(b"{") + data.count(b"[") > _MOST_BRACKETS:
        raise RequestError(f"The request body: It has over {_MOST_BRACKETS:,} opening brackets and braces.")
    try:
        return from_json(data.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise RequestError(f"The request body: Invalid JSON: {error}.") from None


def explain(error: Mapping[str, Any]) -> RequestError:
    """Words one of pydantic's errors for the client."""
    path = [step for step in error["loc"] if not _LABEL.fullmatch(str(step))]
    message, code = error["msg"], None
    if isinstance(cause := error.get("ctx", {}).get("error"), RequestError):
        path += [cause.param] if cause.param else []
        message, code = str(cause), cause.code
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    param = "".join(steps).removeprefix(".")
    ending = "" if message.endswith("?") else "."
    return RequestError(f"{param or 'The request body'}: {message}{ending}", param or None, code)
