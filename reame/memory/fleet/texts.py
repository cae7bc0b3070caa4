"""Replies in the store, and the archive's log."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass

from reame.memory.fleet.connection import Connection
from reame.memory.index import tokens as packing
from reame.memory.ownership import Origin
from reame.memory.text.archive import Passage
from reame.memory.text.replies import StoredReply

# About two million tokens, at the usual length of an answer.
_LOG_PASSAGES = 20_000


@dataclass(frozen=True)
class SharedTexts:
    link: Connection
    lifetime: int

    def put_reply(self, origin: Origin, key: bytes, reply: StoredReply) -> None:
        name = self.link.entries.name(origin.tenant, "reply", key)
        entry = self.link.entries.wrap(name, origin.tags, json.dumps(asdict(reply)).encode())
        self.link.client.set(name, entry, ex=self.lifetime)

    def reply(self, origin: Origin, key: bytes) -> StoredReply | None:
        name = self.link.entries.name(origin.tenant, "reply", key)
        entry = self.link.ask(lambda: self.link.client.getex(name, ex=self.lifetime))
        with suppress(ValueError, TypeError):
            return StoredReply(**json.loads(bytes(self.link.entries.unwrap(name, entry) or b"")))
        return None

    def put_passage(self, origin: Origin, passage: Passage) -> None:
        name, body = (
            self._log_of(origin),
            packing.pack([len(passage.context), *passage.context, *passage.text]),
        )
        pipe = self.link.client.pipeline(transaction=False)
        pipe.xadd(name, {"entry": self.link.entries.wrap(name, origin.tags, body)}, maxlen=_LOG_PASSAGES)
        pipe.xtrim(name, minid=max(0, int(1000 * (time.time() - self.lifetime))), approximate=False)
        pipe.expire(name, self.lifetime).execute()

    def passages(self, origin: Origin, after: bytes) -> Iterator[tuple[bytes, Passage]]:
        """Each with its place in the log."""
        for place, entry in self.link.read_log(name := self._log_of(origin), after):
            if tokens := packing.unpack(bytes(self.link.entries.unwrap(name, entry) or b"")):
                yield place, Passage(tokens[1 : 1 + tokens[0]], tokens[1 + tokens[0] :])

    def _log_of(self, origin: Origin) -> str:
        return self.link.entries.name(origin.tenant, "archive", origin.root)
