"""The table that keeps what the cache has saved each model and tenant."""

from dataclasses import astuple, fields

from reame.counters.savings import Savings
from reame.memory.index.database import Database
from reame.memory.ownership import Origin

_COUNTS = [field.name for field in fields(Savings)]


class SavingsTable:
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
