"""Running counts of what the cache has saved."""

from dataclasses import astuple, dataclass, fields

from reame.memory.index.database import Database
from reame.memory.ownership import Origin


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
        return Savings(**{name: getattr(self, name) + getattr(other, name) for name in _COUNTS})

    @property
    def saved_seconds(self) -> float:
        """Reused tokens at the rate measured for computed ones, plus what replayed answers first took."""
        rate = self.computed_seconds / self.computed_tokens if self.computed_tokens else 0
        return self.cached_tokens * rate + self.replayed_seconds


_COUNTS = [field.name for field in fields(Savings)]


class UsageLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, origin: Origin, savings: Savings) -> None:
        sums = ", ".join(f"{count} = {count} + excluded.{count}" for count in _COUNTS)
        sql = f"""INSERT INTO usage (model, tenant, {", ".join(_COUNTS)}) VALUES (?, ?{", ?" * len(_COUNTS)})
            ON CONFLICT (model, tenant) DO UPDATE SET {sums}"""
        with self._database.transaction() as connection:
            connection.execute(sql, [origin.model, origin.tenant, *astuple(savings)])

    def read(self) -> dict[tuple[str, str], Savings]:
        """By model and tenant."""
        numbers = ", ".join(f"ifnull({count} + 0, 0)" for count in _COUNTS)  # Even of damaged values.
        rows = self._database.query(f"SELECT model, tenant, {numbers} FROM usage")
        return {
            (str(model), str(tenant)): Savings(**dict(zip(_COUNTS, counts, strict=True)))
            for model, tenant, *counts in rows
        }
