"""Reads texts for their hidden states, many at a time, with a model that generates or an encoder."""

import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from reame import _native
from reame.errors import RequestError
from reame.memory.memory import Memory
from reame.memory.ownership import DEFAULT_TENANT, digest
from reame.memory.tiers import CacheAccess
from reame.request.messages import read_text
from reame.runtime.passages import Layout, Passage
from reame.runtime.rows import Row, Rows, cancelled
from reame.runtime.runner import Runner
from reame.runtime.states import Reading, States

# Past this, a token's attention costs as much as the rest of a small model's layer, and a window in the
# background has much to lose whenever it must make way.
_LONGEST_CAUSAL_WINDOW = 2048
_LEAST_ROOM = 8
# Rows go to the engine in lots of about two passes. With two lots there, it never waits for the caller.
_LOT_TOKENS = 512
_LOT_TEXTS = 64
_LOTS_AHEAD = 2


class Reader:
    def __init__(
        self, backend: _native.Backend, tokenizer: _native.Tokenizer, memory: Memory, runner: Runner
    ) -> None:
        limits, identity = backend.limits, memory.identity
        self.layers = limits.layers
        """The highest that can be read. A model that generates does not show its top one."""
        self.width = limits.width
        self.causal = limits.causal
        self.window = (
            min(limits.sequence_tokens, _LONGEST_CAUSAL_WINDOW) if self.causal else limits.sequence_tokens
        )
        """The most tokens that are read at once, with prefix and suffix."""
        self.key = digest("states", identity.weights, identity.numerics, str(self.window))
        """Changes whenever a text might get other states."""
        self._backend = backend
        self._tokenizer = tokenizer
        self._memory = memory
        self._runner = runner

    def read(
        self,
        texts: Iterable[str],
        reading: Reading,
        *,
        tenant: str = DEFAULT_TENANT,
        tags: frozenset[str] = frozenset(),
        tier: str = "default",
    ) -> "StateStream":
        """The states of each text, in order. `tags` are hashed, and go on the prefix. No text is stored."""
        encode = partial(self._tokenizer.encode_text, begins=not reading.prefix)
        encoded = ((text, encode(read_text(text, "text"))) for text in texts)
        return self.read_encoded(encoded, reading, tenant=tenant, tags=tags, tier=tier)

    def read_encoded(
        self,
        encoded: Iterable[tuple[str, list[int]]],
        reading: Reading,
        *,
        tenant: str,
        tags: frozenset[str] = frozenset(),
        tier: str,
    ) -> "StateStream":
        """As `read`, for texts that come with their tokens."""
        layout = self._layout(reading)
        self._memory.obey_erasures()
        origin = self._memory.identity.origin(tenant, tags=tags)
        lot = partial(Rows, prefix=layout.cached, tier=_native.Tier[tier], group=secrets.randbits(63) + 1)
        return StateStream(
            (Passage(text, tokens, layout) for text, tokens in encoded),
            lambda rows: lot(rows=rows, access=CacheAccess(origin, is_prefix=True)),
            self._runner,
        )

    def _layout(self, reading: Reading) -> Layout:
        layers = [*reading.token_layers, *reading.pooled_layers]
        if not layers or not all(1 <= layer <= self.layers for layer in layers):
            raise RequestError(f"Invalid layers: name one or more, from 1 to {self.layers}.", "layers")
        if reading.token_readout and not reading.token_layers:
            raise RequestError("Invalid layers: a read-out for tokens needs their states.", "layers")
        opening, closing = self._tokenizer.frame()
        head = opening + self._tokenizer.encode_text(read_text(reading.prefix, "prefix"), begins=True)
        suffix = self._tokenizer.encode_text(read_text(reading.suffix, "suffix"), begins=False)
        tail = [] if self.causal else closing
        fixed = len(head) + len(suffix) + len(tail)
        if self.window - fixed < _LEAST_ROOM:
            raise RequestError(
                f"The fixed text has {fixed} tokens, which leaves no room among the {self.window} that are "
                "read at once. Shorten it.",
                "prefix",
                "context_length_exceeded",
            )
        return Layout(
            reading=reading,
            head=head,
            suffix=suffix,
            tail=tail,
            room=self.window - fixed,
            width=self.width,
            causal=self.causal,
            spell=self._backend.piece,
        )


class StateStream:
    """Takes texts only a little ahead of the states that it yields."""

    def __init__(
        self, passages: Iterator[Passage], make_lot: Callable[[list[Row]], Rows], runner: Runner
    ) -> None:
        self._make_lot = make_lot
        self._runner = runner
        self._flying: deque[Rows] = deque()
        self._lock = threading.Lock()
        self._closed = False
        self._states = self._stream(passages)

    def __iter__(self) -> "StateStream":
        return self

    def __next__(self) -> States:
        return next(self._states)

    def close(self) -> None:
        """Stops the work, from any thread. Whoever asks for states that have not come gets an error."""
        with self._lock:
            self._closed = True
            for lot in self._flying:
                self._runner.cancel_rows(lot)

    def __enter__(self) -> "StateStream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _stream(self, passages: Iterator[Passage]) -> Iterator[States]:
        unfinished: deque[Passage] = deque()
        lots = _in_lots(passages, unfinished)
        events: deque[_native.Finished] = deque()
        try:
            while True:
                while len(self._flying) < _LOTS_AHEAD and (rows := next(lots, None)) is not None:
                    self._submit(rows)
                while unfinished and (events or unfinished[0].complete):
                    if unfinished[0].complete:
                        yield unfinished.popleft().states()
                    else:
                        unfinished[0].take(events.popleft())
                if not self._flying:
                    return
                events.extend(self._flying[0].results.result())
                with self._lock:
                    self._flying.popleft()
        finally:
            self.close()

    def _submit(self, rows: list[Row]) -> None:
        with self._lock:
            if self._closed:
                raise cancelled()
            self._runner.submit_rows(lot := self._make_lot(rows))
            self._flying.append(lot)


def _in_lots(passages: Iterator[Passage], begun: deque[Passage]) -> Iterator[list[Row]]:
    """Adds each passage to `begun`. One may span several lots, and an empty one has no row."""
    rows: list[Row] = []
    tokens = texts = 0
    for passage in passages:
        begun.append(passage)
        for row in passage.rows():
            rows.append(row)
            if (tokens := tokens + len(row.prompt) - row.reading.prefix) >= _LOT_TOKENS:
                yield rows
                rows, tokens, texts = [], 0, 0
        if (texts := texts + 1) == _LOT_TEXTS:
            yield rows
            rows, tokens, texts = [], 0, 0
    if rows:
        yield rows
