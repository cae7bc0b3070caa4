"""How a job's rows came out."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from reame.batch.arguments import Arguments

_MOST_ERRORS_SHOWN = 3


@dataclass
class Tally:
    rows: int = 0
    failed: int = 0
    doubtful: int = 0
    first_errors: list[str] = field(default_factory=list)
    accuracy: list[str] = field(default_factory=list)
    """The lines of the report against the expected columns, if there are any."""
    warnings: list[str] = field(default_factory=list)

    def add(self, name: str, error: str, *, is_doubtful: bool = False) -> None:
        self.rows += 1
        self.failed += bool(error)
        self.doubtful += is_doubtful
        if error and len(self.first_errors) < _MOST_ERRORS_SHOWN:
            self.first_errors.append(f"{name}: {error}")

    def summary(self, arguments: Arguments) -> Iterator[str]:
        if arguments.output:
            yield (f"Wrote {rows(self.rows)} to {arguments.output}.")
        if self.doubtful or arguments.review:
            where = f"listed in {arguments.review}" if arguments.review else "which --review FILE would list"
            yield (f"{rows(self.doubtful)} to check, {where}.")
        yield from self.warnings
        if self.failed:
            yield ("\n  ".join([f"reame: {rows(self.failed)} failed.", *self.first_errors]))


def rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
