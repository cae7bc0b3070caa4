"""Compiles a request's schema or grammar into what the sampler obeys, outside the step loop."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any

from reame import _native
from reame.errors import RequestError
from reame.options import Options
from reame.prompts import Tokenizer

# One layout, the one that models have read most. All text between two values is then forced, and so
# drafted, and no answer can run on in whitespace.
_LAYOUT = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False}
_LAYOUT_KEY = "x-guidance"
_MOST_COMPILED = 32
_LONGEST_REASON = 300
_LARGEST_EXACT = 2**53
# Some of llguidance's reasons speak of its own workings.
_PLAINER = {
    r"^Unimplemented keys: \[(.*)\]": r"Reame cannot enforce \1",
    r"^oneOf constraints.*": "Reame cannot enforce a oneOf whose choices may overlap. Use anyOf",
    r"^NoExtensionBias": "no value fits it",
}


class Constraints:
    """Sets nothing up until a request needs it. Any thread may call it."""

    def __init__(self, backend: _native.Backend, tokenizer: Tokenizer) -> None:
        compiler = _Compiler(backend, tokenizer if isinstance(tokenizer, _native.Tokenizer) else None)
        self._schema = lru_cache(_MOST_COMPILED)(lambda root, text: compiler.schema(text))
        self._grammar = lru_cache(_MOST_COMPILED)(lambda root, text: compiler.grammar(text))

    def forget(self) -> None:
        """A schema may hold a user's text."""
        self._schema.cache_clear()
        self._grammar.cache_clear()

    def start(self, options: Options, root: bytes) -> _native.Constraint | None:
        """A constraint for one generation. Requests with different roots share nothing that is compiled."""
        if options.json_schema is not None:
            return self._schema(root, options.json_schema).start()
        if options.grammar is not None:
            return self._grammar(root, options.grammar).start()
        return None


def check_schema(options: Options) -> None:
    """Refuses a schema that cannot be enforced, with no need of a model."""
    if options.json_schema is not None:
        _compile_schema(_schema_compiler(_native.Lexicon.of_bytes()), options.json_schema)


class _Compiler:
    def __init__(self, backend: _native.Backend, tokenizer: _native.Tokenizer | None) -> None:
        self._backend = backend
        self._tokenizer = tokenizer
        self._setting_up = threading.Lock()

    def schema(self, text: str) -> _native.Schema:
        with self._setting_up:
            schemas = self._schemas
        return _compile_schema(schemas, text)

    def grammar(self, text: str) -> _native.Grammar:
        with self._setting_up:
            lexicon = self._lexicon
        with _refusing("grammar"):
            return _native.Grammar(lexicon, text, self._tokenizer)

    @cached_property
    def _lexicon(self) -> _native.Lexicon:
        return _native.Lexicon(self._backend, self._tokenizer)

    @cached_property
    def _schemas(self) -> _native.SchemaCompiler:
        return _schema_compiler(self._lexicon)


def _schema_compiler(lexicon: _native.Lexicon) -> _native.SchemaCompiler:
    from llguidance import _lib

    return _native.SchemaCompiler(lexicon, _lib.__file__)


def _compile_schema(compiler: _native.SchemaCompiler, text: str) -> _native.Schema:
    with _refusing("schema"):
        schema = json.loads(text, object_hook=_with_exact_constants)
        if _LAYOUT_KEY in schema:  # It could switch enforcement off.
            raise ValueError(f"the keyword '{_LAYOUT_KEY}' is not supported")
        return _native.Schema(compiler, json.dumps(schema | {_LAYOUT_KEY: _LAYOUT}))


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
