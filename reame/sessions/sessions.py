"""Conversations that the engine keeps, so that a request carries only what is new."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from reame._native import Blob
from reame.config import Settings
from reame.config.home import home
from reame.errors import RequestError, StorageError
from reame.memory.kv.blocks import Block
from reame.memory.kv.lookup import cut_into_blocks
from reame.memory.ownership import DEFAULT_TENANT, Origin, hash_tag
from reame.memory.tiers import CacheAccess
from reame.reply import Reply
from reame.request.messages import Conversation, Message
from reame.request.options import Options
from reame.request.prompts import Encoded, ReadPrompt
from reame.runtime.dispatcher import Turn
from reame.runtime.runtime import Runtime
from reame.runtime.submission import Submission
from reame.sessions.record import ID, SessionRecord, not_found
from reame.sessions.saved import SavedSessions
from reame.sessions.table import SessionTable

log = logging.getLogger("reame")


@dataclass(frozen=True, kw_only=True)
class Session:
    id: str
    created_at: float
    saved_at: float | None
    unsaved_changes: bool
    messages: tuple[dict[str, Any], ...]
    """Empty for a session of raw prompts."""
    tokens: int
    """The length of the history that the next request follows."""


class Sessions:
    """`engine.sessions`. Pass a session's id as the option `session` to continue it.

    A session is in RAM alone until it is saved. An id that the tenant does not have raises RequestError
    with the code "session_not_found", and one that another call is using raises it with "session_busy".
    """

    def __init__(self, runtime: Runtime, settings: Settings) -> None:
        self._table = SessionTable(SavedSessions(home()))
        self._encoder = runtime.encoder
        self._memory = runtime.memory
        self._runner = runtime.runner
        self._context = runtime.limits.sequence_tokens
        self._forget = runtime.forget
        self._quota = settings.tenant_disk_mb << 20
        runtime.memory.eraser.listeners.append(self._table.erase)
        if not settings.private:  # Those turns were not saved on purpose.
            runtime.keepers.append(self._keep_later_turns)

    def create(self, *, tenant: str = DEFAULT_TENANT) -> Session:
        record = SessionRecord(tenant=Options.parse({"tenant": tenant}).tenant, created_at=time.time())
        self._table.add(record)
        return _describe(record, unsaved_changes=True)

    def get(self, session_id: str, *, tenant: str = DEFAULT_TENANT) -> Session:
        self._memory.obey_erasures()
        record, unsaved_changes = self._check_owner(session_id, tenant)
        return _describe(self._with_tokens(record) if record.messages else record, unsaved_changes)

    def save(self, session_id: str, *, tenant: str = DEFAULT_TENANT) -> Session:
        """Returns once the session and its KV would survive a power cut."""
        self._memory.obey_erasures()
        self._check_owner(session_id, tenant)
        with self._table.holding(session_id) as held:
            record = self._with_tokens(held)
            record = self._table.saved.write(record, self._line(record), self._compute(record), self._quota)
            self._memory.obey_erasures()
            if not self._table.settle(session_id):
                self._table.saved.delete(session_id)
                raise not_found(session_id)
        return _describe(record, unsaved_changes=False)

    def load(self, session_id: str, *, tenant: str = DEFAULT_TENANT) -> Session:
        """Goes back to the session as it was last saved, and brings its KV into the model's memory."""
        self._memory.obey_erasures()
        self._check_owner(session_id, tenant)
        with self._table.holding(session_id):
            if (saved := self._table.saved.read(session_id)) is None:
                raise RequestError("The session has never been saved.", "session", "session_not_saved")
            record = self._with_tokens(saved)
            self._compute(record)
            self._table.saved.drop_later(session_id)
            self._table.settle(session_id)
        return _describe(record, unsaved_changes=False)

    def delete(self, session_id: str, *, tenant: str = DEFAULT_TENANT) -> None:
        """Erases what its turns put in the cache too, even if a restart has lost the session itself."""
        try:
            with suppress(StorageError):  # One that is too damaged to name its owner can still be deleted.
                self._check_owner(session_id, tenant)
            self._table.delete(session_id)
        finally:
            if ID.fullmatch(session_id):
                self._forget(session_id, tenant)

    def history(self, session_id: str, tenant: str) -> list[Message]:
        """Cheaper than `get`, which counts the tokens."""
        self._memory.obey_erasures()
        return self._check_owner(session_id, tenant)[0].messages

    def branch(self, session_id: str | None, tenant: str) -> str:
        """A copy of a session, or an empty one. It is to be dropped, or else kept."""
        self._memory.obey_erasures()
        if session_id is not None:
            self._check_owner(session_id, tenant)
        return self._table.branch(session_id, SessionRecord(tenant=tenant, created_at=time.time()))

    def keep_branch(self, session_id: str, tenant: str) -> None:
        """Later branches push it out unless it is saved."""
        self._table.keep_branch(session_id, tenant)

    def drop_branch(self, session_id: str) -> None:
        with suppress(RequestError):  # It may have been forgotten meanwhile.
            self._table.delete(session_id)

    @contextmanager
    def turn(self, session_id: str, prompt: ReadPrompt, origin: Origin, options: Options) -> Iterator[Turn]:
        """Holds a session from here until the turn's `end` is called, or the block raises."""
        self._check_owner(session_id, origin.tenant)
        if not (options.store or self._table.is_passing(session_id)):
            raise RequestError("Invalid store: a session keeps its turns, so it cannot be false.", "store")
        record = self._table.hold(session_id)
        try:
            record = self._with_tokens(record)
            if record.tokens and isinstance(prompt, Conversation) != bool(record.messages):
                kind = "messages" if record.messages else "raw prompts"
                raise RequestError(f"The session holds {kind}, and can only be continued so.", "session")
            if isinstance(prompt, Conversation):
                prompt = prompt.after(record.messages)
            encoded = self._encoder.encode(prompt, options, record.tokens)
            tags = dict.fromkeys(origin.tags, time.time()) | record.tags
            record = replace(record, tags=tags, space=origin.space.hex())
            if isinstance(prompt, Conversation):  # Its tokens are rendered anew for each turn.
                asked = replace(record, messages=prompt.messages, tokens=[])
            else:
                asked = replace(record, tokens=encoded.tokens)
            self._table.make_room(asked)
            self._table.announce(record)

            def end(reply: Reply | None) -> None:
                if reply is None or reply.finish_reason == "cancelled":
                    changed = None
                elif isinstance(prompt, Conversation):
                    answer = Message("assistant", reply.text, reply.reasoning, tool_calls=reply.tool_calls)
                    changed = replace(asked, messages=[*asked.messages, answer])
                else:
                    changed = replace(asked, tokens=[*asked.tokens, *reply.tokens])
                self._table.release(session_id, changed)

            yield Turn(encoded, self._access(record), end)
        except BaseException:
            self._table.release(session_id)
            raise

    def _keep_later_turns(self) -> None:
        self._memory.obey_erasures()
        for record in self._table.changed_since_saving():
            try:
                self._table.saved.write_later(record)
            except (RequestError, StorageError) as error:
                log.warning("The turns of %s since its last save are lost. %s", record.id, error)

    def _check_owner(self, session_id: str, tenant: str) -> tuple[SessionRecord, bool]:
        """Gives the session that it had to read, and whether that has unsaved changes."""
        record, unsaved_changes = self._table.current(session_id)
        if record.tenant != tenant:
            raise not_found(session_id)
        return record, unsaved_changes

    def _with_tokens(self, record: SessionRecord) -> SessionRecord:
        """A chat is rendered anew, and so goes on under any model. Raw tokens suit one tokenizer."""
        tokenizer = self._memory.identity.tokenizer.hex()
        if record.messages:
            return replace(
                record, tokens=self._encoder.opening_of_next_turn(record.messages), tokenizer=tokenizer
            )
        if record.tokens and record.tokenizer != tokenizer:
            raise RequestError("The session holds the tokens of a model with another tokenizer.", "session")
        return replace(record, tokenizer=tokenizer)

    def _origin(self, record: SessionRecord) -> Origin:
        """Its id is a tag in the cache. In the record, it would let a deletion take its branches too."""
        tags = frozenset([*record.tags, hash_tag(record.id)])
        return self._memory.identity.origin_in(record.tenant, bytes.fromhex(record.space), tags)

    def _line(self, record: SessionRecord) -> list[Block]:
        tokens = record.tokens[: self._context]
        return cut_into_blocks(self._origin(record).root, tokens, self._memory.identity.block_tokens)

    def _access(self, record: SessionRecord) -> CacheAccess:
        return CacheAccess(
            self._origin(record), session=self._table.saved.blocks(record.id, self._line(record))
        )

    def _compute(self, record: SessionRecord) -> list[tuple[Block, Blob]]:
        """Makes the history resident, and gives the blocks that the saved session lacks."""
        access = replace(self._access(record), captured=[])
        if tokens := record.tokens[: self._context]:
            submission = Submission(
                prompt=Encoded(tokens), options=Options(tenant=record.tenant), max_tokens=0, access=access
            )
            with self._runner.submit(submission) as generation:
                generation.result()
        return access.captured or []


def _describe(record: SessionRecord, unsaved_changes: bool) -> Session:
    return Session(
        id=record.id,
        created_at=record.created_at,
        saved_at=record.saved_at,
        unsaved_changes=unsaved_changes,
        messages=tuple(message.to_dict() for message in record.messages),
        tokens=len(record.tokens),
    )
