"""Each tenant's latest requests and running totals, since the engine started. It holds no text."""

from collections import deque
from dataclasses import dataclass, field, fields

from reame.counters.savings import Savings

_LATEST = 200


@dataclass(frozen=True, kw_only=True)
class RequestCost:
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

    def __add__(self, other: "RequestCost") -> "RequestCost":
        return RequestCost(**{f.name: getattr(self, f.name) + getattr(other, f.name) for f in fields(self)})


@dataclass
class Activity:
    latest: deque[RequestCost] = field(default_factory=lambda: deque(maxlen=_LATEST))
    total: RequestCost = field(default_factory=RequestCost)
    savings: Savings = field(default_factory=Savings)

    def add(self, cost: RequestCost, savings: Savings) -> None:
        self.latest.append(cost)
        self.total += cost
        self.savings += savings
