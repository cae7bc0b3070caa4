"""The columns that an output adds to a sheet, and how they are found again when the sheet comes back."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from reame.files.rows import column_key, matching

AS_WRITTEN = "_as_written"
_PREFIX = "output_"


class Marks(NamedTuple):
    """The columns that describe one field."""

    confidence: str
    source: str
    as_written: str
    """A copy of the value. A spreadsheet respells both alike, so where they differ a person has edited one.
    Since it travels with the row, the file can be sorted, cut, renamed and sent to another machine."""

    @staticmethod
    def named(stem: str) -> "Marks":
        return Marks(f"{stem}_confidence", f"{stem}_source", f"{stem}{AS_WRITTEN}")

    @staticmethod
    def unused(field: str, columns: Collection[str]) -> "Marks":
        taken, stem = set(map(column_key, columns)), field
        while not taken.isdisjoint(map(column_key, Marks.named(stem))):
            stem = _PREFIX + stem
        return Marks.named(stem)

    @staticmethod
    def among(field: str, columns: Collection[str]) -> "Marks":
        """Those that Reame wrote, if it wrote any. Some of them may have been deleted."""
        taken, stem = set(map(column_key, columns)), field
        while not taken.isdisjoint(map(column_key, Marks.named(_PREFIX + stem))):
            stem = _PREFIX + stem
        return Marks(*(column_for(name, columns) or name for name in Marks.named(stem)))


def column_for(name: str, columns: Iterable[str]) -> str | None:
    return next(iter(matching(name, columns)), None)


def our_column(name: str, columns: Collection[str]) -> str | None:
    """Where the sheet had a column of that name, ours got a longer one."""
    found = column_for(name, columns)
    return found and (our_column(_PREFIX + name, columns) or found)


def marked_fields(columns: Collection[str]) -> list[str]:
    stems = [column.removesuffix(AS_WRITTEN) for column in columns if column.endswith(AS_WRITTEN)]
    return [stem if column_for(stem, columns) else stem.removeprefix(_PREFIX) for stem in stems]
