"""Refuses a prompt that does not fit the context."""

from dataclasses import dataclass

from reame.errors import RequestError
from reame.request.messages import Conversation
from reame.request.overflow import Overflow
from reame.request.prompts import ReadPrompt


@dataclass(frozen=True)
class LengthLimit:
    tokens: int
    trained: int | None
    """The longest context that the model could have."""

    def check(self, prompt: ReadPrompt, length: int) -> None:
        if length == 0:
            raise RequestError("The prompt is empty.", _name(prompt))
        if length >= self.tokens:
            raise self.too_long(prompt, length)

    def too_long(self, prompt: ReadPrompt, length: int, *, is_estimate: bool = False) -> RequestError:
        advice = Overflow(length, self.tokens).advice(self.trained, is_estimate=is_estimate)
        return RequestError(advice, _name(prompt), "context_length_exceeded")


def _name(prompt: ReadPrompt) -> str:
    return "messages" if isinstance(prompt, Conversation) else "prompt"
