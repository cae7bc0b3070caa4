"""What a job is asked to do, checked before anything takes time."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reame.batch.scans import KeptScans
from reame.batch.store import JobStore, job_id_of
from reame.config.home import home
from reame.errors import ConfigError
from reame.files.folders import path_tags
from reame.files.inputs import Input
from reame.files.outputs import OutputFile, check_writable, claiming
from reame.files.rows import Json
from reame.memory.ownership import digest


class Files(NamedTuple):
    output: OutputFile | None
    review: OutputFile | None


@dataclass(frozen=True, kw_only=True)
class Arguments:
    source: str
    output: Path | None
    review: Path | None
    sample: int | None
    expect: Sequence[str] = ()
    """The columns that hold right answers."""
    truths: Path | None = None
    """The table that has those columns, if the input is a folder."""
    precision: float | None = None
    prompt: str | None
    system: str | None
    sampling: Json
    """The engine's options."""
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None
    overwrite: bool = False
    keeps_scans: bool = False
    """Whether the text of scans may stay on disk."""

    def __post_init__(self) -> None:
        if not self.source:
            raise ConfigError("The input's name is empty.")
        if self.output is None and self.sample is None:
            raise ConfigError("Say where the rows go, as in '-o out.csv', or try some first with --sample.")
        for path in filter(None, [self.output, self.review]):
            check_writable(path)
            if path.exists() and self.path.exists() and path.samefile(self.path):
                raise ConfigError(f"{path} is the input, which would be overwritten. Choose another name.")
            if path.exists() and self.truths and path.samefile(self.truths):
                raise ConfigError(f"{path} holds the right answers, which would be overwritten.")
        if self.precision is not None and not 0 < self.precision <= 1:
            raise ConfigError("--precision is a share between 0 and 1, such as 0.95.")
        if self.output and self.review and len(self.written) == 1:
            raise ConfigError("--review and -o name the same file.")

    @property
    def path(self) -> Path:
        return Path(os.path.expanduser(self.source))  # noqa: PTH111 (Path.expanduser raises for an unknown user)

    @property
    def written(self) -> set[Path]:
        return {path.resolve() for path in (self.output, self.review) if path}

    def input(self, wanted: Sequence[str], note: Callable[[str], None]) -> Input:
        skipped = self.written | ({self.truths.resolve()} if self.truths else set())
        source = Input(self.path, wanted, self.encoding, self.sheet, self.header, skip=skipped, note=note)
        if self.keeps_scans:
            store = JobStore(home())
            folder = store.folder(job_id_of(self.tags[0]))
            source.scans = KeptScans(self.path, self.encoding, folder, partial(store.create_job, self.tags))
        return source

    @contextmanager
    def claiming_files(self) -> Iterator[Files]:
        with ExitStack() as stack:
            claim = partial(claiming, overwrite=self.overwrite, is_sample=self.sample is not None)
            paths = self.output, self.review
            yield Files(*(stack.enter_context(claim(path)) if path else None for path in paths))

    @property
    def tags(self) -> list[str]:
        """By which `reame forget INPUT` finds what the job has left. The first is every request's."""
        return path_tags(self.source)

    @property
    def recipe(self) -> str:
        """Changes with whatever shapes the answers, the rows and the model aside."""
        return digest(json.dumps([self.prompt, self.system, self.sampling])).hex()
