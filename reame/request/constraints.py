"""Compiles a request's schema or grammar into what the sampler obeys, outside the step loop."""

import json
import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

from reame import _native
from reame.errors import RequestError
from reame.request import tools
from reame.request.options import Options
from reame.request.prompts import Encoded
from reame.request.schemas import Schema, named_parts, subschemas
from reame.request.simplifying import simplify

# One layout, the one that models have read most. All text between two values is then forced, and so
# drafted, and no answer can run on in whitespace.
_LAYOUT = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False}
_LAYOUT_KEY = "x-guidance"
# Prose may not open a tag: a model that was trained on `<tool_call>` would write its call as text.
_CALL_OR_PROSE = "start: call | PROSE\nPROSE: /[^{<\\s](?s:.*)/\ncall: %json "
_MOST_COMPILED = 32
_LONGEST_REASON = 300
_MOST_SUSPECTS = 64
_LARGEST_EXACT = 2**53
# From here on doubles are a quarter apart, so one decimal more may not change a number.
_LEAST_COARSE = 2**50
# Some of llguidance's reasons speak of its own workings.
_PLAINER = {
    r"^Unimplemented keys: \[(.*)\]": r"Reame cannot enforce \1",
    r"^oneOf constraints.*": "Reame cannot enforce a oneOf whose choices may overlap. Use anyOf",
    r"^NoExtensionBias": "no value fits it",
}


class Constraints:
    """Sets nothing up until a request needs it. Any thread may call it."""

    def __init__(self, backend: _native.Backend, tokenizer: object) -> None:
        compiler = _Compiler(backend, tokenizer if isinstance(tokenizer, _native.Tokenizer) else None)
        self._lexicon = compiler.lexicon
        self._schema = lru_cache(_MOST_COMPILED)(lambda root, *source: compiler.schema(*source))
        self._grammar = lru_cache(_MOST_COMPILED)(lambda root, *source: compiler.grammar(*source))

    def forget(self) -> None:
        """A schema may hold a user's text."""
        self._schema.cache_clear()
        self._grammar.cache_clear()

    def start(self, options: Options, prompt: Encoded, root: bytes) -> _native.Constraint | None:
        """A constraint for one generation. Requests with different roots share nothing that is compiled."""
        constraint = self._of_answer(options, prompt, root)
        if constraint and (chat := prompt.chat) and chat.thinking_ends:
            return _native.start_after_cue(self._lexicon(), chat.thinking_ends, chat.bridge, constraint)
        return constraint

    def _of_answer(self, options: Options, prompt: Encoded, root: bytes) -> _native.Constraint | None:
        if prompt.plain_tools:
            answer = None if options.must_call else options.json_schema
            calls = json.dumps(tools.call_schema(prompt.plain_tools, answer))
            try:
                return self._schema(root, calls, "tools", not options.must_call and answer is None).start()
            except RequestError:  # Its reason speaks of the schema that holds them all.
                check_schema(options)
                for tool in prompt.plain_tools:
                    _check(tool.parameters, "tools", f"in '{tool.name}', ")
                _check(calls, "tools")
                raise RequestError(
                    "Invalid tools: together they are too large to enforce.", "tools"
                ) from None
        if (chat := prompt.chat) and chat.call_grammar:
            grammar = self._grammar(root, chat.call_grammar, "tools", tuple(chat.markers))
            if not chat.call_cues:
                return grammar.start_after(chat.call_lead)
            return _native.start_on_cue(self._lexicon(), chat.call_cues, grammar)
        if options.json_schema is not None:
            try:
                return self._schema(root, options.json_schema, "schema").start()
            except RequestError:
                check_schema(options)
                raise
        if options.grammar is not None:
            return self._grammar(root, options.grammar, "grammar").start()
        return None


def check_schema(options: Options) -> None:
    """Refuses a schema that cannot be enforced, with no need of a model."""
    if options.json_schema is not None:
        _check(options.json_schema, "schema")


def _check(text: str, name: str, whose: str = "") -> None:
    """Its refusal names the innermost property that fails alone for the same reason."""
    compiler = _schema_compiler(_native.Lexicon.of_bytes())

    def reason(schema: Schema) -> str | None:
        try:
            _compile_schema(compiler, json.dumps(schema), name)
        except RequestError as error:
            return str(error).removeprefix(f"Invalid {name}: ")
        return None

    if (fault := reason(whole := json.loads(text))) is None:
        return
    definitions = {key: whole[key] for key in ("$defs", "definitions") if key in whole}
    place = ""
    for path, part in islice(named_parts(whole), _MOST_SUSPECTS):
        if (not place or path.startswith(f"{place}.")) and reason(part | definitions) == fault:
            place = path
    raise RequestError(f"Invalid {name}: {whose}{place and f'at {place!r}, '}{fault}", name)


class _Compiler:
    def __init__(self, backend: _native.Backend, tokenizer: _native.Tokenizer | None) -> None:
        self._backend = backend
        self._tokenizer = tokenizer
        self._lexicons: dict[tuple[int, ...], _native.Lexicon] = {}
        self._setting_up = threading.RLock()

    def schema(self, text: str, name: str, or_prose: bool = False) -> _native.Schema:
        with self._setting_up:
            schemas = self._schemas
        return _compile_schema(schemas, text, name, or_prose)

    def grammar(self, text: str, name: str, markers: tuple[int, ...] = ()) -> _native.Grammar:
        with _refusing(name):
            return _native.Grammar(self.lexicon(markers), text, self._tokenizer)

    def lexicon(self, markers: tuple[int, ...] = ()) -> _native.Lexicon:
        """Markers come from the chat template, so there are few sets of them."""
        with self._setting_up:
            if markers not in self._lexicons:
                self._lexicons[markers] = (
                    self.lexicon().showing(markers)
                    if markers
                    else _native.Lexicon(self._backend, self._tokenizer)
                )
            return self._lexicons[markers]

    @cached_property
    def _schemas(self) -> _native.SchemaCompiler:
        return _schema_compiler(self.lexicon())


def _schema_compiler(lexicon: _native.Lexicon) -> _native.SchemaCompiler:
    from llguidance import _lib

    return _native.SchemaCompiler(lexicon, _lib.__file__)


def _compile_schema(
    compiler: _native.SchemaCompiler, text: str, name: str, or_prose: bool = False
) -> _native.Schema:
    with _refusing(name):
        schema = json.loads(text, object_hook=_with_exact_constants)
        if _LAYOUT_KEY in schema:  # It could switch enforcement off.
            raise ValueError(f"the keyword '{_LAYOUT_KEY}' is not supported")
        simplify(schema)
        _tighten_large_bounds(schema)
        text = json.dumps(schema | {_LAYOUT_KEY: _LAYOUT})
        return (
            _native.Schema(compiler, _CALL_OR_PROSE + text, "lark")
            if or_prose
            else _native.Schema(compiler, text)
        )


def _tighten_large_bounds(schema: dict[str, Any]) -> None:
    """10000000000000000.1 is above 1e16 as text, and equal to it once parsed."""
    for each in subschemas(schema):
        for keyword, inwards in {"exclusiveMinimum": math.inf, "exclusiveMaximum": -math.inf}.items():
            bound = each.get(keyword)
            if isinstance(bound, int | float) and _LEAST_COARSE <= abs(bound) < 2**64:
                each[keyword] = math.nextafter(bound, inwards)


def _with_exact_constants(schema: dict[str, Any]) -> dict[str, Any]:
    for keyword in ("const", "enum"):
        if _is_rounded(schema.get(keyword)):
            raise ValueError(f"'{keyword}' holds an integer beyond 2^53, which would be rounded")
    return schema


def _is_rounded(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_is_rounded, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int) and abs(value) > _LARGEST_EXACT


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        reason = " ".join(str(error).split())
        for pattern, plainer in _PLAINER.items():
            reason = re.sub(pattern, plainer, reason)
        if len(reason) > _LONGEST_REASON:
            reason = f"{reason[:_LONGEST_REASON]}…"
        raise RequestError(f"Invalid {name}: {reason.rstrip('.')}.", name) from None
