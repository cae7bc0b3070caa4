"""The JSON files that describe a checkpoint."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reame.errors import ModelError

Json = dict[str, Any]

_REQUIRED_FILES = ("config.json", "tokenizer.json")
SETTINGS_FILES = (
    *_REQUIRED_FILES,
    "1_Pooling/config.json",
    "chat_template.jinja",
    "generation_config.json",
    "model.safetensors.index.json",
    "modules.json",
    "sentence_bert_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)


def read_json(path: Path) -> Json:
    """The object in the file; an empty one when an optional file is absent."""
    if not path.exists():
        if path.name in _REQUIRED_FILES:
            raise ModelError(f"it has no {path.name}")
        return {}
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ModelError(f"{path.name} is not valid JSON: {error}") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path.name} does not hold a JSON object")
    return content


def read_count(config: Json, key: str, default: int | None = None) -> int:
    value = config[key] if default is None else config.get(key) or default
    if not isinstance(value, int) or not 0 < value < 2**31:
        raise ValueError(f"{key} is {value!r}")
    return value


def require_usual(config: Json, **usual: object) -> None:
    """Refuses a variant that llama.cpp's graph of the family would compute wrongly."""
    for key, value in usual.items():
        if (config.get(key, value) or None) != (value or None):
            raise ModelError(
                f"its {key} is {json.dumps(config[key])}, and only {json.dumps(value)} is supported"
            )


@contextmanager
def interpreting(what: str) -> Iterator[None]:
    """Blames a missing or ill-typed value on the file that it was read from."""
    try:
        yield
    except KeyError as error:
        raise ModelError(f"{what} lacks {error}") from error
    except (TypeError, ValueError, AttributeError, IndexError, ArithmeticError) as error:
        raise ModelError(f"{what} is malformed: {error}") from error
