"""The interface of whatever computes a row. Requests and answers have OpenAI's form, so they can be sent."""

import json
import threading
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from queue import SimpleQueue
from typing import NamedTuple, Protocol

from reame.files.rows import Json
from reame.memory.ownership import digest, join_tags

# So many requests are under way for each that runs, and the batch stays full while answers are stored.
IN_FLIGHT_FACTOR = 2


@dataclass(frozen=True)
class Request:
    url: str
    body: Json
    draw: int = 0
    """Tells apart equal requests that are each to get a random answer of their own."""
    sources: tuple[str, ...] = ()
    """Tags besides the body's `user`, which have no bearing on the answer: the files that it came from."""

    @cached_property
    def key(self) -> bytes:
        return digest("request", self.url, json.dumps(self.body), str(self.draw))

    @property
    def is_random(self) -> bool:
        return bool(self.body.get("temperature")) and self.body.get("seed") is None

    def in_background(self) -> Json:
        """The body to send, so that a server's other clients go first."""
        user = self.body.get("user")  # One that is not text stays as it is, to be refused.
        tags = {"user": join_tags(user, *self.sources)} if self.sources and isinstance(user, str) else {}
        return self.body | tags | {"service_tier": "flex"}


class Answer(NamedTuple):
    status: int
    body: Json
    is_final: bool = True
    """False if the next run may do better."""

    @property
    def error(self) -> str:
        return "" if self.status == 200 else self.body["error"]["message"]


Answers = Generator[tuple[Request, Answer], None, None]


class Answerer(Protocol):
    def compute(self, requests: Iterable[Request]) -> Answers:
        """Answers every request, in any order. They come sorted, so neighbours share their prefixes.

        A request that is refused or fails is answered with its error. Only what would fail them all is
        raised. Closing the generator abandons the work in hand.
        """


class Worker(Answerer, Protocol):
    @property
    def model(self) -> str:
        """Equal for workers whose answers may stand for one another's."""

    @property
    def context(self) -> int:
        """How many tokens a prompt and its answer may have."""


def answer_concurrently(
    answer: Callable[[Request], Answer], requests: Iterable[Request], parallel: int
) -> Answers:
    """Calls `answer` on threads, and starts another request as soon as any one has ended."""
    ended: SimpleQueue[tuple[Request, Answer | Exception]] = SimpleQueue()
    waiting = iter(requests)

    def call(request: Request) -> None:
        try:
            ended.put((request, answer(request)))
        except Exception as error:
            ended.put((request, error))

    running = 0
    while True:
        for request in islice(waiting, IN_FLIGHT_FACTOR * parallel - running):
            # Not a pool, whose threads would hold up Ctrl-C until a distant server had answered.
            threading.Thread(target=call, args=[request], name="reame-row", daemon=True).start()
            running += 1
        if not running:
            return
        request, outcome = ended.get()
        running -= 1
        if isinstance(outcome, Exception):
            raise outcome
        yield request, outcome
