"""Checks a finished answer for what its grammar could not enforce."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from reame.errors import RequestError
from reame.request.messages import ToolCall
from reame.request.options import Options
from reame.request.schemas import is_json, subschemas
from reame.request.simplifying import compiled, simplify

# Other requests wait meanwhile. A sound pattern takes microseconds, and a sound schema a few steps a value.
_PATTERN_SECONDS = 0.05
_REFERENCES_A_CHARACTER = 50


def misfit(options: Options, text: str, calls: Sequence[ToolCall]) -> RequestError | None:
    parameters = {tool.name: tool.parameters for tool in options.tools}
    for call in calls:
        if call.name in parameters and (problem := _problem(parameters[call.name], call.arguments)):
            return RequestError(
                f"The model's call of '{call.name}' {problem}", "tools", "answer_does_not_fit"
            )
    if not calls and options.json_schema and (problem := _problem(options.json_schema, text)):
        return RequestError(f"The model's answer {problem}", "schema", "answer_does_not_fit")
    return None


def _problem(schema: str, text: str) -> str | None:
    may_be_relaxed = "(?" in schema or "uniqueItems" in schema
    # A stop string may have cut the text short.
    if not (may_be_relaxed and is_json(text) and simplify(json.loads(schema))):
        return None
    from jsonschema.exceptions import best_match

    try:
        validator = _validator(json.loads(schema), _REFERENCES_A_CHARACTER * len(text))
        error = best_match(validator.iter_errors(json.loads(text)))
    except Exception:  # Too slow, or the schema is malformed in a way that the grammar overlooks.
        return "cannot be checked against the schema. Make its patterns and references simpler."
    if error is None:
        return None
    place = ".".join(map(str, error.absolute_path))
    return f"breaks '{error.validator}'{place and f' at {place!r}'}. Try again, or ask for it in the prompt."


def _validator(schema: dict[str, Any], most_references: int) -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    steps, compile_once = iter(range(most_references)), cache(compiled)

    def pattern(_: Any, source: str, value: object, __: Any) -> Iterator[ValidationError]:
        # One that does not compile has no look-around, and so the grammar has enforced it.
        rule = compile_once(source)
        if rule and isinstance(value, str) and not rule.search(value, timeout=_PATTERN_SECONDS):
            yield ValidationError("It does not match.")

    def reference(*arguments: Any) -> Any:
        if next(steps, None) is None:
            raise TimeoutError
        return Draft202012Validator.VALIDATORS["$ref"](*arguments)

    # The grammar has enforced multipleOf in decimal, which floats would get wrong.
    own: dict[str, Any] = {"pattern": pattern, "$ref": reference, "multipleOf": lambda *_: None}
    for each in subschemas(schema):
        each.pop("$schema", None)  # It would switch to the library's own validator.
    # With a registry of its own it fetches nothing.
    return validators.extend(Draft202012Validator, own)(schema, registry=Registry())  # type: ignore[no-untyped-call]
