"""The hidden states of a task's examples: from the cache where it has them, and else from the model."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, overload

import numpy as np

from reame.memory.tiers import CacheAccess
from reame.runtime.reader import Reader
from reame.runtime.states import Reading
from reame.tasks.cache import FITTED, TaskCache
from reame.tasks.cancellation import Cancellation
from reame.tasks.definition import Definition
from reame.tasks.pace import Pace
from reame.tasks.readouts.states import Layout, States
from reame.tasks.stored import Snapshot

_FORMAT = "1"
# Of one call's states. The rest are read from the cache as the fit asks for them.
_HELD_BYTES = 256 << 20


def prefix_of(definition: Definition, reader: Reader) -> str:
    """A causal model's first token takes in attention that has no better place, and so says nothing."""
    if not reader.causal:
        return f"{definition.instruction}\n" if definition.instruction else ""
    return f"{definition.instruction or 'Text:'}\n"


class ExampleStates:
    """What `readouts.fit` reads through."""

    def __init__(
        self, reader: Reader, cache: TaskCache, access: CacheAccess, snapshot: Snapshot, pace: Pace
    ) -> None:
        self.depth = reader.layers
        self.causal = reader.causal
        self._reader = reader
        self._cache = cache
        self._access = access
        self._pace = pace
        self._prefix = prefix_of(snapshot.definition, reader)
        self._examples = {example.text: example for example in snapshot.examples}

    def states(self, texts: Sequence[str], layout: Layout) -> Sequence[States]:
        held: dict[str, States] = {}
        room = _HELD_BYTES
        for text, states in self._each(dict.fromkeys(texts), layout):
            if (room := room - sum(part.nbytes for part in vars(states).values() if part is not None)) >= 0:
                held[text] = states
        if room >= 0:
            return [held[text] for text in texts]
        self._cache.flush()
        return _OnDemand(texts, lambda text: held.get(text) or dict(self._each([text], layout))[text])

    def claim(self, texts: Iterable[str]) -> None:
        """Puts each example's tags on its states, which may have been computed before it had them."""
        keys: dict[frozenset[str], list[bytes]] = defaultdict(list)
        for text in texts:
            # The example's own tag is there from the start. Without it, many states take one transaction.
            tags = self._examples[text].tags | self._cache.own_tags if text in self._examples else FITTED
            keys[tags] += [self._key(text, per_token) for per_token in (False, True)]
        for tags, alike in keys.items():
            self._cache.touch(self._access, alike, tags)

    def _each(self, texts: Iterable[str], layout: Layout) -> Iterator[tuple[str, States]]:
        found, missing = [], deque[str]()
        for text in texts:
            self._pace.closing.check()
            entries = self._cache.load(self._key(text, layout.per_token))
            if states := next(filter(None, map(partial(_decode, layout=layout), entries)), None):
                found.append(text)
                yield text, states
            else:
                missing.append(text)
        self.claim(found)
        while missing:
            with self._pace.attempt() as (tier, stop):
                for computed in self._compute([*missing], layout, tier, stop):
                    missing.popleft()
                    yield computed

    def _compute(
        self, texts: Sequence[str], layout: Layout, tier: str, stop: Cancellation
    ) -> Iterator[tuple[str, States]]:
        layers = tuple(layout.layers)
        reading = Reading(prefix=self._prefix, pooled_layers=layers, token_layers=layers * layout.per_token)
        passages, cache = map(layout.passage, texts), self._cache
        stream = self._reader.read(passages, reading, tenant=cache.tenant, tags=cache.own_tags, tier=tier)
        with stop.stopping(stream.close):
            for text, read in zip(texts, stream, strict=True):
                # Rounded before their first use, so that a fit is the same from the cache as from the model.
                parts = [read.mean, read.last, *[read.tokens.swapaxes(0, 1)] * layout.per_token]
                halves = [np.ascontiguousarray(part, np.float16) for part in parts]
                states = States(*halves, *([read.spans] if layout.per_token else []))
                key = self._key(text, layout.per_token)
                cache.keep(self._access, key, _encode(states, layout), self._tags_of(text))
                yield text, states

    def _key(self, text: str, per_token: bool) -> bytes:
        return self._cache.key("states", _FORMAT, self._prefix, text, str(per_token))

    def _tags_of(self, text: str) -> frozenset[str]:
        """A text that is no example is a label's name."""
        return self._cache.tags_of(self._examples[text]) if text in self._examples else FITTED


class _OnDemand(Sequence[States]):
    def __init__(self, texts: Sequence[str], load: Callable[[str], States]) -> None:
        self._texts = texts
        self._load = load

    def __len__(self) -> int:
        return len(self._texts)

    @overload
    def __getitem__(self, index: int) -> States: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[States]: ...
    def __getitem__(self, index: int | slice) -> States | Sequence[States]:
        if isinstance(index, slice):
            return _OnDemand(self._texts[index], self._load)
        return self._load(self._texts[index])


def _encode(states: States, layout: Layout) -> bytes:
    parts = [part for part in vars(states).values() if part is not None]
    header = {
        "passage": layout.passage("{}"),
        "layers": layout.layers,
        "parts": [(part.dtype.str, part.shape) for part in parts],
    }
    return b"".join([json.dumps(header).encode(), b"\n", *(part.tobytes() for part in parts)])


def _decode(content: bytes, layout: Layout) -> States | None:
    """None unless it was read in the same way, at these layers among others."""
    with suppress(ValueError, KeyError, TypeError):
        header = json.loads(content[: (offset := content.index(b"\n") + 1)])
        wanted = [header["layers"].index(layer) for layer in layout.layers]
        parts: list[Any] = []
        for kind, shape in header["parts"]:
            parts.append(np.ndarray(shape, kind, content, offset))
            offset += parts[-1].nbytes
        if header["passage"] == layout.passage("{}"):
            return States(*(part[wanted] for part in parts[:3]), *(part.copy() for part in parts[3:]))
    return None
