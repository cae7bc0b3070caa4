"""Which sources draft for a request, and what the engine has learned about them on this host."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from reame import _native
from reame.config import Settings
from reame.errors import ConfigError
from reame.memory.memory import Memory
from reame.memory.ownership import DEFAULT_TENANT, digest
from reame.runtime.submission import Submission

log = logging.getLogger("reame")

DraftFunction = Callable[[NDArray[np.int32]], Sequence[int] | None]
OwnSources = Sequence[tuple[str, _native.DraftSource]]
"""The caller's sources, each after the name that its function has."""
Experience = dict[str, list[float]]

_EXPERIENCE_VERSION = "1"
_SAVE_INTERVAL_SECONDS = 60


class Drafting:
    def __init__(
        self,
        backend: _native.Backend,
        model_source: _native.DraftSource | None,
        own_sources: OwnSources,
        memory: Memory,
        settings: Settings,
    ) -> None:
        self._memory = memory
        self._model_source = model_source
        self._enabled = settings.speculation != "off"
        self.archives = self._enabled and settings.speculation_mode != "lookup"
        self._own = [source for _, source in own_sources]
        self._shared: list[_native.DraftSource] = []
        if self._enabled:
            spelling = _native.Spelling(backend)
            by_text = (_native.WordSource, _native.RecordSource, _native.FormSource)
            self._shared = [_native.LookupSource(), *(source(spelling) for source in by_text)]
            self._shared += [model_source] if model_source else []

        # Costs hold for one model, computed one way, beside one set of sources.
        identity = memory.identity
        setup = digest(
            identity.weights,
            identity.numerics,
            f"{settings.threads} {settings.draft_model}",
            *(label for label, _ in own_sources),
        )
        self._fact = f"experience {setup.hex()}"
        self._saved_at = time.monotonic()

    def prepare(self) -> None:
        """Starts loading the archive that the first request is likely to want."""
        if self.archives:
            self._memory.tries.source(self._memory.identity.origin(DEFAULT_TENANT))

    def sources(self, submission: Submission) -> list[_native.DraftSource]:
        """Of several that guess a token, the earliest here gets the credit."""
        if not self._enabled or not submission.max_tokens:
            return []
        sources: list[_native.DraftSource] = []
        if submission.prediction:
            sources.append(_native.PredictionSource(submission.prediction, len(submission.prompt.tokens)))
        sources += self._own
        if submission.group:
            sources.append(submission.group.drafts)
        if self.archives and submission.access:
            sources.append(self._memory.tries.source(submission.access.origin))
        return sources + self._shared

    def forget(self) -> None:
        if isinstance(self._model_source, _native.ModelSource):
            self._model_source.forget()

    def recall(self) -> Experience:
        """The engine checks the numbers themselves, and learns afresh what it cannot use."""
        disk = self._memory.tiers.disk
        with suppress(OSError, ValueError, TypeError, AttributeError):
            if disk and isinstance(stored := disk.recall(self._fact, _EXPERIENCE_VERSION), bytes):
                rows = json.loads(stored)
                return {name: [*map(float, row)] for name, row in rows.items() if name.isascii()}
        return {}

    def remember(self, engine: _native.Engine, *, now: bool = False) -> None:
        if self._enabled and (now or time.monotonic() - self._saved_at > _SAVE_INTERVAL_SECONDS):
            self._saved_at = time.monotonic()
            if experience := engine.experience():
                rounded = {name: [round(value, 6) or 0 for value in row] for name, row in experience.items()}
                stored = json.dumps(rounded, separators=(",", ":")).encode()
                self._memory.tiers.soon(lambda disk: disk.note(self._fact, _EXPERIENCE_VERSION, stored))


def wrap_sources(functions: object) -> OwnSources:
    """Takes callables, and the capsules that `drafts.pxd` makes of C functions."""
    if not isinstance(functions, list | tuple):
        raise ConfigError("draft_sources must be a list.")
    sources = []
    for number, function in enumerate(functions, start=1):
        try:
            source = _native.CallbackSource(
                f"custom-{number}", _guarded(function) if callable(function) else function
            )
            sources.append((getattr(function, "__qualname__", type(function).__qualname__), source))
        except (TypeError, ValueError):
            raise ConfigError(
                f"Draft source {number} is neither callable nor made by reame.drafts.draft_source."
            ) from None
    return sources


def _guarded(function: DraftFunction) -> DraftFunction:
    """Drafts only save time, so a source that fails is dropped and its request goes on."""
    failed = False

    def propose(tokens: NDArray[np.int32]) -> list[int]:
        nonlocal failed
        try:
            draft = None if failed else function(tokens)
            return [] if draft is None else [int(token) for token in np.fromiter(draft, np.int32)]
        except Exception:
            failed = True
            log.exception("The draft source %r failed, and will not be asked again.", function)
            return []

    return propose
