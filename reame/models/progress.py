"""Progress bars on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich import progress as bars
from rich.console import Console


@dataclass(frozen=True)
class Step:
    _bar: bars.Progress
    _task: bars.TaskID

    def advance(self, amount: int) -> None:
        self._bar.advance(self._task, amount)

    def restart(self, completed: int) -> None:
        """Jumps without counting the jump towards the speed."""
        self._bar.reset(self._task, completed=completed)


class Progress:
    def __init__(self, visible: bool) -> None:
        self._console = Console(stderr=True, quiet=not visible)

    @contextmanager
    def step(self, description: str, total: int | None = None, *, in_bytes: bool = False) -> Iterator[Step]:
        if not self._console.is_terminal:  # A log gets no bar, but should say why things went quiet.
            self._console.out(description, highlight=False)
        amounts = (
            (bars.DownloadColumn(), bars.TransferSpeedColumn(), bars.TimeRemainingColumn())
            if in_bytes
            else (bars.TaskProgressColumn(), bars.TimeElapsedColumn())
        )
        with bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            *amounts,
            console=self._console,
            disable=self._console.quiet or not self._console.is_terminal,
            transient=True,
            redirect_stdout=False,
        ) as bar:
            yield Step(bar, bar.add_task(description, total=total))
