"""The memory that a model needs under given settings, and the refusal when there is not that much."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from reame._native import Footprint
from reame.config import Settings
from reame.errors import ModelError
from reame.host.ram import MIB, Ram, size
from reame.models.catalog import CATALOG

# Python, the server, llama.cpp's graph and its buffers.
_BASE_BYTES = 160 * MIB
_BYTES_PER_VALUE = {"f16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}
# What the backend keeps beside the rows and slots of the running requests.
_DRAFT_LOGITS, _SPARE_STATES = 64, 9


@dataclass(frozen=True)
class MemoryNeeds:
    """A model, and any that drafts for it."""

    name: str
    models: Sequence[Footprint]

    @property
    def quantizes_kv(self) -> bool:
        return not self.models[0].embeds and all(model.quantizes_kv for model in self.models)

    def weights(self, settings: Settings) -> int:
        """Mapped ones need no memory of their own: what does not fit is read again from the file."""
        return 0 if settings.use_mmap and not settings.use_mlock else sum(m.weight_bytes for m in self.models)

    def cells(self, settings: Settings) -> list[int]:
        """For each model. Only a generator's are a pool, which may be larger than its longest sequence."""
        tokens, main = settings.context_length or 0, self.models[0]
        return [tokens if m is main and not m.embeds else min(tokens, m.trained_context) for m in self.models]

    def kv(self, settings: Settings) -> int:
        values = sum(m.kv_values * cells for m, cells in zip(self.models, self.cells(settings), strict=True))
        return int(values * _BYTES_PER_VALUE[settings.kv_cache_type])

    def total(self, settings: Settings) -> int:
        # A row of logits lies in the graph, and again in the context.
        logits = sum(2 * 4 * model.vocabulary for model in self.models) * (settings.parallel + _DRAFT_LOGITS)
        states = sum(model.state_bytes for model in self.models) * (2 * settings.parallel + _SPARE_STATES)
        return _BASE_BYTES + self.weights(settings) + self.kv(settings) + logits + states

    def resident(self, settings: Settings) -> int:
        """What it takes for nothing to be paged, mapped weights included."""
        return self.total(replace(settings, use_mmap=False))

    def refuse_if_too_large(self, settings: Settings, ram: Ram) -> None:
        needed, room = self.total(settings), ram.free + ram.swap
        if needed <= room:
            return
        weights, kv = self.weights(settings), self.kv(settings)
        advice = []
        if "context_length" not in settings.unset and needed - kv < room:
            advice.append("a smaller --ctx, or none")
        if self.quantizes_kv and self.total(replace(settings, kv_cache_type="q8_0")) <= room:
            advice.append("--kv-cache-type q8_0, which changes answers slightly")
        if smaller := _largest_model(min(room - 2 * _BASE_BYTES, weights)):
            advice.append(smaller)
        if needed - weights <= room:
            advice.append("--mmap, which is slow: it reads from the disk what does not fit")
        raise ModelError(
            f"{self.name} needs {size(needed)} of memory, of which {size(weights)} is weights and "
            f"{size(kv)} is KV for {settings.context_length} tokens. There is {ram}."
            + (f" Try {'; or '.join(advice)}." if advice else "")
        )


def _largest_model(room: int) -> str | None:
    """In memory a model may be a quarter larger than its file, which has tied embeddings only once."""
    fitting = [(e.gigabytes, e.name) for e in CATALOG if e.gigabytes and 1.25e9 * e.gigabytes <= room]
    return "{1}, which is about {0} GB".format(*max(fitting)) if fitting else None
