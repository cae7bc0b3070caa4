"""Chooses among labels by their probabilities, which takes one prefill and no decoding."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from reame import _native
from reame.errors import RequestError
from reame.reply import Classification, Piece, Reply
from reame.request.prompts import ReadPrompt

Path = tuple[int, ...]


def spell(labels: Sequence[str], prompt: ReadPrompt, tokenizer: _native.Tokenizer) -> dict[str, Path]:
    """Each label's tokens, as they would follow the prompt."""
    space = " " if isinstance(prompt, str) and prompt[-1:].strip() else ""
    spellings = {label: tuple(tokenizer.encode(space + label, begins=False)) for label in labels}
    if not all(spellings.values()) or len(set(spellings.values())) < len(labels):
        raise RequestError("Invalid labels: this model's tokenizer cannot tell them all apart.", "labels")
    return spellings


class LabelTree:
    """The labels form a tree of tokens. Each member follows one branch, and scores all that forks from it."""

    def __init__(self, spellings: Mapping[str, Path]) -> None:
        self._spellings = spellings
        self.watched = sorted({token for path in spellings.values() for token in path})
        self._forks: dict[Path, set[int]] = {}
        for path in spellings.values():
            for depth, token in enumerate(path):
                self._forks.setdefault(path[:depth], set()).add(token)
        self.branches = [
            path
            for path, tokens in self._forks.items()
            if not any((*path, token) in self._forks for token in tokens)
        ]

    def enough(self, replies: Sequence[Reply | None]) -> None:
        return None

    def conclude(self, replies: Sequence[Reply]) -> Reply:
        after: dict[Path, dict[int, float]] = {}
        for branch, reply in zip(self.branches, replies, strict=True):
            assert reply.logprobs is not None
            for depth, row in enumerate(reply.logprobs.top_values.tolist()):
                after[branch[:depth]] = dict(zip(self.watched, row, strict=True))

        scores = np.array([self._score(path, after) for path in self._spellings.values()])
        shares = np.exp(scores - np.logaddexp.reduce(scores)).tolist()
        ranked = dict(sorted(zip(self._spellings, shares, strict=True), key=lambda each: -each[1]))
        label, runner_up, *_ = ranked
        found = Classification(
            label=label, confidence=ranked[label], runner_up=runner_up, probabilities=ranked
        )
        reply = Reply.of(Piece(label), self._spellings[label], "stop", replies[0].usage, replies[0].timings)
        return replace(reply, classification=found)

    def _score(self, path: Path, after: Mapping[Path, Mapping[int, float]]) -> float:
        """The log probability that the answer starts with a label, and does not go on into a longer one."""
        starts = sum(after[path[:depth]][token] for depth, token in enumerate(path))
        goes_on = sum(np.exp(after[path][token]) for token in self._forks.get(path, ()))
        return float(starts + np.log(np.maximum(1 - goes_on, np.finfo(np.float32).eps)))
