"""One version of a session, and its form in a file."""

import hashlib
import json
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from reame.errors import RequestError
from reame.memory.erasure.log import Erasure
from reame.request.messages import Message, read_message

ID = re.compile(r"sess_[0-9a-f]{32}")
_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class SessionRecord:
    id: str = field(default_factory=lambda: f"sess_{secrets.token_hex(16)}")
    tenant: str
    created_at: float
    saved_at: float | None = None
    tags: dict[str, float] = field(default_factory=dict)
    """Each hashed source tag, and when it first wrote here."""
    space: str = ""
    """In hex, the space of its latest request."""
    messages: list[Message] = field(default_factory=list)
    """Empty for a session of raw prompts."""
    tokens: list[int] = field(default_factory=list)
    """What the next request starts with."""
    tokenizer: str = ""

    def is_erased_by(self, erasure: Erasure) -> bool:
        scope = erasure.scope
        first_use = self.tags.get(scope.tag or "")
        return first_use is not None and first_use <= erasure.at and scope.tenant in (None, self.tenant)


def not_found(session_id: str) -> RequestError:
    return RequestError(f"There is no session {session_id[:64]!r}.", "session", "session_not_found")


def _header(body: bytes) -> dict[str, object]:
    return {"version": _VERSION, "sha256": hashlib.sha256(body).hexdigest()}


def encode(record: SessionRecord) -> bytes:
    messages = [message.to_dict() for message in record.messages]
    body = f"{json.dumps(vars(record) | {'messages': messages})}\n".encode()
    return f"{json.dumps(_header(body))}\n".encode() + body


def read_record(path: Path) -> SessionRecord | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        header, _, body = path.read_bytes().partition(b"\n")
        if json.loads(header) == _header(body):
            session = json.loads(body)
            messages = [read_message(message, "message")[0] for message in session["messages"]]
            return SessionRecord(**session | {"messages": messages})
    return None
