"""Names all that shapes a model's answers, apart from the request."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, NamedTuple

from reame.decide import SCORING_VERSION
from reame.memory.ownership import digest

if TYPE_CHECKING:
    from reame.engine import Engine
    from reame.protocol.requests import Defaults

HEADER = "Reame-Answer-Key"


class AnswerKey(NamedTuple):
    weights: str
    fingerprint: str = ""
    kv_type: str = ""
    scoring: str = ""
    defaults: str = ""
    """Empty if the server has none."""

    @staticmethod
    def of(engine: "Engine", defaults: "Defaults | None" = None) -> "AnswerKey":
        usual = asdict(defaults) if defaults else {}
        given = {name: value for name, value in usual.items() if value is not None}
        own = digest(json.dumps(given))[:8].hex() if given else ""
        return AnswerKey(engine.model_key, engine.fingerprint, engine.kv_type, SCORING_VERSION, own)

    @staticmethod
    def read(text: str) -> "AnswerKey":
        return AnswerKey(*text.split(":", len(AnswerKey._fields) - 1))

    def __str__(self) -> str:
        return ":".join(self).rstrip(":")

    def may_share_a_job_with(self, other: "AnswerKey") -> bool:
        """The machines of a fleet may have different CPUs, whose answers differ in the last bits."""
        return self._replace(fingerprint=other.fingerprint) == other
