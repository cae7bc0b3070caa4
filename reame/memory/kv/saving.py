"""Decides which of a request's KV is likely enough to be read again that it is worth a copy and a write."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from reame.memory.kv.blocks import Block
from reame.memory.ownership import Identity
from reame.memory.tiers import CacheAccess

THE_END = 2**31 - 1
"""Stands for the length that a sequence has when it ends."""

# A prompt with this many blocks of new text holds a document, which more questions may follow.
_DOCUMENT_BLOCKS = 8
# Shorter new text is mostly a ticket or a question. A flood of it writes no more than this.
_SHORT_TEXT_BYTES = 128 << 20
# An allowance may be spent at once, and then four times a day. Unbounded, a busy server would write a
# terabyte a day that nobody reads.
_REFILL_SECONDS = 6 * 3600
# A recurrent state may be this large for each token that it spares: about as much as those tokens' KV would
# take in a dense model. So a state of 50 MiB is stored at most every 533 tokens.
_STATE_BYTES_A_TOKEN = 96 << 10


class Allowance:
    """A bucket of bytes that refills at a steady rate."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._left = float(capacity)
        self._updated = time.monotonic()

    def spend(self, size: int) -> bool:
        now = time.monotonic()
        self._left = min(
            self._capacity, self._left + self._capacity * (now - self._updated) / _REFILL_SECONDS
        )
        self._updated = now
        if size > self._left:
            return False
        self._left -= size
        return True


class Coverage(NamedTuple):
    """How many of a line's tokens each place accounts for."""

    saved: int
    """Those whose blocks need no saving."""
    common: int
    """Those that agree with any stored line."""
    resumes_at: int
    """Those that the request need not compute."""
    last_state: int
    """Those before the last stored state of a recurrent model."""


class ToSave(NamedTuple):
    """What the engine is to hand over: the cells from `begin` to `end`, and the states at these lengths."""

    begin: int = 0
    end: int = THE_END
    states: Sequence[int] = ()


class SavingPolicy:
    def __init__(self, identity: Identity, disk_budget: int) -> None:
        self._block_tokens = identity.block_tokens
        self._rewinds = identity.rewinds
        self._state_bytes = 0  # Until the first one shows their size.
        self.short_texts = Allowance(_SHORT_TEXT_BYTES)
        self.one_offs = Allowance(disk_budget)

    def to_save(self, access: CacheAccess, length: int, has: Coverage) -> ToSave:
        """For a prompt of `length` tokens."""
        seen = access.seen_until or 0
        access.is_short = length - seen < _DOCUMENT_BLOCKS * self._block_tokens
        states = [] if self._rewinds else self._states(access, length, has)
        if not access.is_row:
            return ToSave(has.saved, THE_END, states)
        # Sorted rows often share their first few words, and no later job will.
        lacking = seen - max(has.saved, min(has.common, has.saved + self._block_tokens))
        is_lacking = self._rewinds and lacking >= self._block_tokens
        return ToSave(has.saved, seen if is_lacking else 0, states)

    def note(self, block: Block, size: int) -> None:
        if block.is_state:
            self._state_bytes = size

    def may_last(self, access: CacheAccess, size: int) -> bool:
        """Whether a block of text that was seen only once may go further than RAM."""
        return not access.is_row and (not access.is_short or self.short_texts.spend(size))

    def _states(self, access: CacheAccess, length: int, has: Coverage) -> list[int]:
        if access.captured is not None:
            return [length]
        if access.deliberate or access.is_prefix:
            return self._spaced(access.checkpoints) or [length]
        states = self._shared_state(access.seen_until or 0, has)
        if access.is_row:
            return states
        # The last checkpoint is where the next turn of a chat goes on. A raw prompt goes on from its end.
        *breakpoints, own = access.checkpoints or [THE_END]
        states += [each for each in breakpoints if each > has.last_state]
        if self._pays(min(own, length + 1) - max([has.last_state, *states])):
            states.append(own)
        return states

    def _shared_state(self, seen: int, has: Coverage) -> list[int]:
        """Where the request parts from an earlier one, or else a little before, where they both resume."""
        position = seen if seen - has.resumes_at >= self._block_tokens else has.resumes_at
        spared = position - has.last_state
        return (
            [position] if spared >= self._block_tokens and (self._pays(spared) or not has.last_state) else []
        )

    def _pays(self, spared_tokens: int) -> bool:
        return spared_tokens * _STATE_BYTES_A_TOKEN > self._state_bytes

    def _spaced(self, positions: Sequence[int]) -> list[int]:
        """Without those that follow the one before by less than a block."""
        kept: list[int] = []
        for position in sorted(positions):
            if not kept or position - kept[-1] >= self._block_tokens:
                kept.append(position)
        return kept
