"""A chat as a file, for `/save` and `/load`."""

import json
from contextlib import suppress
from pathlib import Path

from reame.config.text import decode_text
from reame.errors import StorageError

_VERSION = 1
_ROLES = ("system", "user", "assistant")

Messages = list[dict[str, str]]


def save(path: Path, messages: Messages) -> None:
    from reame.config.private_files import replace_durably

    text = json.dumps({"version": _VERSION, "messages": messages}, ensure_ascii=False, indent=2)
    try:
        replace_durably(path.resolve(), f"{text}\n".encode())
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None


def load(path: Path) -> Messages:
    """Also takes a bare list of messages, as other programs write."""
    try:
        stored = json.loads(decode_text(path.read_bytes()))
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise StorageError(f"{path} is not JSON: {error}.") from None
    match stored:
        case {"version": version} if version != _VERSION:
            raise StorageError(f"{path} has the version {version!r}, which this Reame does not know.")
        case {"messages": list(messages)} | list(messages):
            return [_message(each, f"Message {number} of {path}") for number, each in enumerate(messages, 1)]
    raise StorageError(f"{path} is not a saved chat: it has no list of messages.")


def _message(given: object, name: str) -> dict[str, str]:
    match given:
        case {"role": str(role), "content": str(content)} if role in _ROLES:
            with suppress(UnicodeError):  # JSON can spell half of a character.
                return {"role": role, "content": content.encode().decode()}
    raise StorageError(f"{name} needs text as its content, and one of the roles {', '.join(_ROLES)}.")
