"""Each tenant's latest requests and running totals, since the engine started. It holds no text."""

from collections import deque
from dataclasses import dataclass, field, fields

from reame.counters.savings import Savings

_LATEST = 200


@dataclass(frozen=True, kw_only=True)
class Work:
    """What one request took, or several."""

    seconds: float = 0
    computed: int = 0
    """Tokens of the prompt that went through the model."""
    restored: int = 0
    """Tokens of the prompt, or of a replayed answer, that came from memory."""
    decoded: int = 0
    """Tokens of the answer that took a pass each."""
    drafted: int = 0
    """Tokens of the answer that were drafted and accepted."""

    def __add__(self, other: "Work") -> "Work":
        return Work(**{f.name: getattr(self, f.name) + getattr(other, f.name) for f in fields(self)})


@dataclass
class Activity:
    latest: deque[Work] = field(default_factory=lambda: deque(maxlen=_LATEST))
    total: Work = field(default_factory=Work)
    savings: Savings = field(default_factory=Savings)

    def add(self, work: Work, savings: Savings) -> None:
        self.latest.append(work)
        self.total += work
        self.savings += savings
