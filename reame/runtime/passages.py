"""One text on its way through the model: its windows as rows, and their states joined again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reame import _native
from reame.runtime.rows import Row
from reame.runtime.spans import character_spans
from reame.runtime.states import Floats, Reading, States
from reame.runtime.windows import Window, cut_into_windows


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the rows of one reading have in common. A row is head, window, suffix and tail."""

    reading: Reading
    head: list[int]
    """The model's opening marker, and the prefix."""
    suffix: list[int]
    tail: list[int]
    """An encoder's closing marker."""
    room: int
    """For a window's tokens."""
    width: int
    causal: bool
    spell: Callable[[int], bytes]

    @property
    def cached(self) -> list[int]:
        return self.head if self.causal else []


class Passage:
    def __init__(self, text: str, tokens: list[int], layout: Layout) -> None:
        self._text = text
        self._tokens = tokens
        self._layout = layout
        has_states = tokens or layout.suffix or (not layout.causal and (layout.head or layout.tail))
        self._windows = list(
            cut_into_windows(len(tokens), layout.room, causal=layout.causal) if has_states else ()
        )
        self._kept: list[Floats] = []
        self._taken = self._averaged = self._computed = self._cached = 0
        self._mean = self._first = self._last = np.zeros(
            len(layout.reading.pooled_layers) * layout.width, np.float32
        )

    @property
    def complete(self) -> bool:
        return self._taken == len(self._windows)

    def rows(self) -> Iterator[Row]:
        layout, reading = self._layout, self._layout.reading
        for window in self._windows:
            averaged = self._averaged_in(window)
            yield Row(
                layout.head
                + self._tokens[window.seen.start : window.seen.stop]
                + layout.suffix
                + layout.tail,
                _native.Reading(
                    prefix=len(layout.cached),
                    token_layers=reading.token_layers,
                    pooled_layers=reading.pooled_layers,
                    averaged=(averaged.start, averaged.stop),
                    unit_length=reading.unit_length,
                ),
            )

    def take(self, event: _native.Finished) -> None:
        """The result of the next row."""
        window, states, tally = self._windows[self._taken], event.states, event.tally
        count = len(self._averaged_in(window))
        self._averaged += count
        if self._taken == 0:
            self._mean, self._first = states.mean, states.first
        else:
            self._mean = self._mean + (states.mean - self._mean) * np.float32(count / self._averaged)
        self._last = states.last
        if self._layout.reading.token_layers:
            self._keep(window, states.tokens)
        self._computed += tally.computed
        self._cached += tally.cached
        self._taken += 1

    def states(self) -> States:
        layout, readout = self._layout, self._layout.reading.token_readout
        count, layers = len(self._tokens) + len(layout.suffix), len(layout.reading.token_layers)
        kept = np.concatenate(self._kept) if self._kept else np.empty(0, np.float32)
        self._kept.clear()
        return States(
            length=len(self._tokens),
            tokens=np.empty((count, 0, layout.width), np.float32)
            if readout
            else kept.reshape(count, layers, layout.width),
            token_scores=kept.reshape(count, readout.outputs)
            if readout
            else np.empty((count, 0), np.float32),
            mean=self._mean.reshape(-1, layout.width),
            first=self._first.reshape(-1, layout.width),
            last=self._last.reshape(-1, layout.width),
            computed=self._computed,
            cached=self._cached,
            find_spans=self._spans,
        )

    def _kept_in(self, window: Window) -> range:
        """As positions in its row."""
        shift = len(self._layout.head) - window.seen.start
        return range(window.kept.start + shift, window.kept.stop + shift)

    def _averaged_in(self, window: Window) -> range:
        """Embedding models were trained on the mean of all tokens, markers too."""
        kept, layout = self._kept_in(window), self._layout
        if layout.causal:
            return kept
        beyond = len(layout.suffix) + len(layout.tail) if window is self._windows[-1] else 0
        return range(0 if window is self._windows[0] else kept.start, kept.stop + beyond)

    def _keep(self, window: Window, states: Floats) -> None:
        layout, kept = self._layout, self._kept_in(window)
        end = kept.stop + (len(layout.suffix) if window is self._windows[-1] else 0)
        rows = states.reshape(-1, len(layout.reading.token_layers) * layout.width)
        rows = rows[kept.start - len(layout.cached) : end - len(layout.cached)]
        readout = layout.reading.token_readout
        self._kept.append(readout.apply(rows) if readout else rows)

    def _spans(self) -> NDArray[np.int32]:
        own = character_spans(self._text, [self._layout.spell(token) for token in self._tokens])
        return np.concatenate([own, np.full((len(self._layout.suffix), 2), len(self._text), np.int32)])
