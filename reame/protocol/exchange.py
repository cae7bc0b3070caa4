"""What a route that generates must say: how to start, and how to word what comes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from reame.generation import Generation
from reame.protocol.failures import Failure
from reame.reply import Piece, Reply

Json = dict[str, Any]


class Exchange(ABC):
    """One request. Its generations are numbered in the order in which `start` gives them."""

    field_names: ClassVar[Mapping[str | None, str]]
    """The request's own names for those of the engine's options that it calls otherwise."""

    def __init__(self, *, stream: bool, generations: int = 1, per_prompt: int = 1) -> None:
        self.stream = stream
        self.generations = generations
        self.per_prompt = per_prompt

    @abstractmethod
    def start(self, started: list[Generation]) -> None:
        """Adds its generations to `started`, whose owner cancels them if this fails. It may block."""

    @abstractmethod
    def whole(self, replies: Sequence[Reply]) -> Json: ...

    @abstractmethod
    def opening(self) -> list[Json]: ...

    @abstractmethod
    def piece(self, index: int, piece: Piece) -> list[Json]: ...

    @abstractmethod
    def finish(self, index: int, reply: Reply) -> list[Json]: ...

    @abstractmethod
    def closing(self, replies: Sequence[Reply]) -> list[Json]: ...

    @abstractmethod
    def heartbeat(self) -> list[Json]:
        """Real events that add nothing, since clients do not count comments as life."""

    def failure(self, failure: Failure) -> Json:
        return failure.body()

    def clean_up(self) -> None:  # noqa: B027 (most have nothing to clean up)
        """Runs last, however the request has ended."""
