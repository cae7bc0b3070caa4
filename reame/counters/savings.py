"""What reuse has saved."""

from dataclasses import dataclass, fields


@dataclass(frozen=True, kw_only=True)
class Savings:
    requests: int = 0
    replays: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    computed_tokens: int = 0
    computed_seconds: float = 0
    replayed_seconds: float = 0

    def __add__(self, other: "Savings") -> "Savings":
        return Savings(**{f.name: getattr(self, f.name) + getattr(other, f.name) for f in fields(self)})

    @property
    def saved_seconds(self) -> float:
        """Reused tokens at the rate measured for computed ones, plus what replayed answers first took."""
        rate = self.computed_seconds / self.computed_tokens if self.computed_tokens else 0
        return self.cached_tokens * rate + self.replayed_seconds
