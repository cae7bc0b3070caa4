"""Prompts whose hidden states are wanted, between their submission and their results."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from reame import _native
from reame.errors import GenerationError
from reame.memory.tiers import CacheAccess

_NO_SAMPLING = _native.SamplingOptions()


class Row(NamedTuple):
    prompt: list[int]
    reading: _native.Reading


@dataclass(eq=False, kw_only=True)
class Rows:
    """They go to the engine together, and come back together."""

    rows: Sequence[Row]
    prefix: list[int]
    """What they all begin with, and all of them that is cached."""
    access: CacheAccess
    tier: _native.Tier
    group: int
    results: Future[list[_native.Finished]] = field(default_factory=Future)
    ids: list[int] = field(default_factory=list)
    finished: dict[int, _native.Finished] = field(default_factory=dict)

    def requests(self) -> list[_native.Request]:
        origin = self.access.origin
        # A recurrent model goes through its weights once for each length that a pass holds.
        by_length = sorted(zip(self.ids, self.rows, strict=True), key=lambda pair: len(pair[1].prompt))
        return [
            _native.Request(
                id=request_id,
                prompt=row.prompt,
                root=origin.root if self.prefix else None,
                max_tokens=0,
                sampling=_NO_SAMPLING,
                tier=self.tier,
                tenant=origin.tenant,
                group=self.group,
                reading=row.reading,
            )
            for request_id, row in by_length
        ]

    def conclude(self) -> None:
        """Every row must have finished."""
        events = [self.finished[request_id] for request_id in self.ids]
        if error := next((event.error for event in events if event.error), None):
            self.results.set_exception(GenerationError(f"The model failed: {error}."))
        elif any(event.reason is _native.FinishReason.cancelled for event in events):
            self.results.set_exception(cancelled())
        else:
            self.results.set_result(events)


def cancelled() -> GenerationError:
    return GenerationError("The reading was cancelled, or the engine closed, before it had finished.")
