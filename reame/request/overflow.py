"""A prompt that is longer than the context."""

import re
from typing import NamedTuple

_COUNTS = re.compile(r"The prompt has (?:about )?(\d+) tokens, and the context holds (\d+)")
# For an answer with no limit of its own.
_ANSWER_TOKENS = 512
# Passages have more tokens to the character than their text had, or fewer.
_MARGIN = 0.95


class Overflow(NamedTuple):
    tokens: int
    context: int

    @classmethod
    def read(cls, advice: str) -> "Overflow | None":
        """The message is all that reaches the client of a server."""
        counts = _COUNTS.search(advice)
        return cls(int(counts[1]), int(counts[2])) if counts else None

    def advice(self, model_limit: int | None, *, is_estimate: bool = False) -> str:
        """`model_limit` is the context that the model was trained for."""
        if model_limit is None:
            cure = "Shorten it, or raise the context length (--ctx)."
        elif self.tokens < model_limit:
            cure = f"Shorten it, or raise the context length (--ctx): the model's own limit is {model_limit}."
        else:
            cure = f"The model's own limit is {model_limit}, so shorten it or use another model."
        count = f"{'about ' * is_estimate}{self.tokens}"
        return f"The prompt has {count} tokens, and the context holds {self.context} with the answer. {cure}"

    def answer_room(self, max_tokens: int | None) -> int:
        return min(max_tokens, self.context // 2) if max_tokens else min(_ANSWER_TOKENS, self.context // 4)

    def excess(self, characters: int, max_tokens: int | None) -> int:
        """How many of the prompt's `characters` must go, so that it fits and leaves room for the answer."""
        room = self.context - self.answer_room(max_tokens)
        return characters - int(characters * _MARGIN * room / self.tokens)
