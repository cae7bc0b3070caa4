"""The interface of a route that generates: how it starts its generations, and how it formats their output."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import ClassVar

from reame.errors import RequestError
from reame.generation import Generation
from reame.protocol.failures import Failure
from reame.protocol.replies import ReplyObject
from reame.reply import Piece, Reply

Events = Sequence[ReplyObject]


class Exchange(ABC):
    """One request and its reply, whole or as a stream of events.

    Its generations are numbered in the order in which `start` gives them.
    """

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
    def whole(self, replies: Sequence[Reply]) -> ReplyObject: ...

    def whole_json(self, replies: Sequence[Reply]) -> Iterator[str]:
        """The same as text, in parts that are built only as they are asked for."""
        yield self.whole(replies).model_dump_json()

    @abstractmethod
    def opening(self) -> Events: ...

    @abstractmethod
    def piece(self, index: int, piece: Piece) -> Events: ...

    @abstractmethod
    def finish(self, index: int, reply: Reply) -> Events: ...

    @abstractmethod
    def closing(self, replies: Sequence[Reply]) -> Events: ...

    @abstractmethod
    def heartbeat(self) -> Events:
        """Real events that add nothing, since clients do not count comments as life."""

    def failure(self, failure: Failure) -> ReplyObject:
        return failure.body()

    @contextmanager
    def renaming_fields(self) -> Iterator[None]:
        """A refusal by the engine names the field as the request does."""
        try:
            yield
        except RequestError as error:
            error.param = self.field_names.get(error.param, error.param)
            raise

    def clean_up(self) -> None:  # noqa: B027 (most have nothing to clean up)
        """Runs last, however the request has ended."""
