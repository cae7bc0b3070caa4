"""Chooses among labels by how much likelier a text makes each of them than other texts do."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from reame import _native
from reame.errors import RequestError
from reame.reply import Classification, Piece, Reply
from reame.request import logprobs
from reame.request.labels import TOPIC_LEAD

Path = tuple[int, ...]

# Texts that say nothing, or nothing in particular. What the model makes of them is its bias.
_IDLE_TEXTS = (
    "",
    "N/A",
    "We met on Tuesday and talked about it for an hour.",
    "Thanks, that was really great!",
    "This is terrible, and I want it fixed.",
)
_MOST_LABELS_AS_TEXTS = 5
# How far behind a label may be and still have its branch run, and how many branches are run. A token that was
# not run counts as usual for it. With no bias to say what is usual, it counts as certain, so more are run.
_SEARCH = (1.5, 4)
_UNCORRECTED_SEARCH = (3.0, 12)
# How much a label's words count, each taken as the start of the answer, against its tokens in their order.
_SHARE_OF_WORDS = 0.5
# How much they count as the text's topic, against both of those.
_SHARE_OF_TOPIC = 0.5
# Unless this share of the labels differ in their topics, those would only blur the scores.
_DISTINCT_TOPICS = 0.9
_REST = -1


class LabelTree:
    """The labels as one tree of tokens, and what each of its nodes counts for each label."""

    def __init__(
        self,
        spellings: Mapping[str, str],
        topics: Mapping[str, Sequence[str]],
        tokenizer: _native.Tokenizer,
        *,
        space: str,
        corrected: bool,
    ) -> None:
        def encode(text: str) -> Path:
            return tuple(tokenizer.encode_text(space + text, begins=False))

        def starts(words: Sequence[str], after: Path = ()) -> set[Path]:
            return {after + encode(word)[:1] for word in words} - {after}

        self.corrected = corrected
        """Whether the model's bias is taken off its scores."""
        self.paths = {label: encode(text) for label, text in spellings.items()}
        if not all(self.paths.values()) or len(set(self.paths.values())) < len(spellings):
            raise RequestError("Invalid labels: this model's tokenizer cannot tell them all apart.", "labels")
        to_topic = encode(TOPIC_LEAD)
        topic_words = [starts(topics[label], to_topic) for label in spellings if topics]
        if len(set(map(frozenset, topic_words))) < _DISTINCT_TOPICS * len(spellings):
            to_topic, topic_words = (), []
        self.depth = max(len(to_topic), max(map(len, self.paths.values())) - 1)
        """The most tokens that follow the prompt into the model."""
        self._texts = list(spellings.values())

        forks = {path[:depth] for path in self.paths.values() for depth in range(len(path))}
        # "bug" must not go on into "bug report".
        ends = [(*path, _REST) if path in forks else path for path in self.paths.values()]
        lines = [[end[: depth + 1] for depth in range(len(end))] for end in ends]
        # Without the correction, common words would win.
        words = [starts(text.split()) for text in self._texts if corrected]
        self.nodes = sorted(set().union(*lines, *words, *topic_words))
        weights = self._marking(lines)
        if corrected:
            shares = _SHARE_OF_WORDS * np.array([len(text.split()) > 1 for text in self._texts])
            weights += shares * (_by_rarity(self._marking(words)) - weights)
        if topic_words:
            weights += _SHARE_OF_TOPIC * (_by_rarity(self._marking(topic_words)) - weights)
        last_nodes = list(map(self.nodes.index, ends))
        self._native = _native.LabelTree(self.nodes, weights.tolist(), last_nodes, to_topic)

    @property
    def probes(self) -> list[str]:
        """The texts from which the bias is estimated: idle ones, and then some of the labels themselves."""
        return [*_IDLE_TEXTS, *self._texts[:: math.ceil(len(self._texts) / _MOST_LABELS_AS_TEXTS)]]

    def search(self, bias: Sequence[float] | None) -> _native.LabelSearch:
        limits = _SEARCH if self.corrected else _UNCORRECTED_SEARCH
        return _native.LabelSearch(self._native, bias or [0] * len(self.nodes), *limits)

    def survey(self) -> _native.LabelSearch:
        """A search that leaves out nothing."""
        return _native.LabelSearch(self._native, [0] * len(self.nodes), math.inf, len(self.paths))

    def _marking(self, chosen: Sequence[Sequence[Path] | set[Path]]) -> NDArray[np.float64]:
        """A row for each node and a column for each label, with ones where the label has the node."""
        rows = {node: row for row, node in enumerate(self.nodes)}
        marks = np.zeros((len(rows), len(chosen)))
        for column, nodes in enumerate(chosen):
            marks[[rows[node] for node in nodes], column] = 1
        return marks


def _by_rarity(words: NDArray[np.float64]) -> NDArray[np.float64]:
    """Weights for the words of each label, which count by how far they stand out from all the labels' words.

    A word that many labels have counts little. Weights have length 1, so that no number of words is favoured.
    """
    labels_with = words.sum(axis=1, keepdims=True)
    weights = words * np.log(words.shape[1] / np.maximum(labels_with, 1))
    weights /= np.maximum(np.linalg.norm(weights, axis=0), np.finfo(float).tiny)
    average = (labels_with > 0) / np.count_nonzero(labels_with)
    return np.asarray(weights + average * (1 - weights.sum(axis=0)))


@dataclass(frozen=True)
class Choice:
    """The decision for one text."""

    tree: LabelTree
    search: _native.LabelSearch

    def enough(self, replies: Sequence[Reply | None]) -> None:
        return None

    def conclude(self, replies: Sequence[Reply]) -> Reply:
        scores = np.array(self.search.scores)
        shares = np.exp(scores - np.logaddexp.reduce(scores)).tolist()
        ranked = dict(sorted(zip(self.tree.paths, shares, strict=True), key=lambda each: -each[1]))
        label, runner_up, *_ = ranked
        found = Classification(
            label=label, confidence=ranked[label], runner_up=runner_up, probabilities=ranked
        )
        reply = Reply.of(Piece(label), self.tree.paths[label], "stop", replies[0].usage, replies[0].timings)
        return replace(reply, classification=found)


@dataclass(frozen=True)
class Bias:
    """The decision for a tree's probes. The `logprobs` of its reply are the bias of each node."""

    tree: LabelTree
    surveys: Sequence[_native.LabelSearch]

    def enough(self, replies: Sequence[Reply | None]) -> None:
        return None

    def conclude(self, replies: Sequence[Reply]) -> Reply:
        idle, labels = np.split(np.array([each.logprobs for each in self.surveys]), [len(_IDLE_TEXTS)])
        # Idle texts alone would hold it against "other" or "not spam" that it is their right answer.
        bias = (idle.mean(axis=0) + np.median(labels, axis=0)) / 2
        rows = logprobs.from_lists([node[-1] for node in self.tree.nodes], bias, [], [])
        return Reply.of(Piece(logprobs=rows), (), "stop", replies[0].usage, replies[0].timings)
