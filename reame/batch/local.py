"""Computes a job's rows in this process, just as the routes would answer them."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from reame.batch.work import Answer, Answers, Request, answer_concurrently
from reame.config import Settings
from reame.counters.accounts import Account
from reame.engine import Engine
from reame.errors import ReameError
from reame.files.rows import Json
from reame.generation import Generation
from reame.host import usable_cores
from reame.memory.ownership import DEFAULT_TENANT
from reame.protocol.answer_key import AnswerKey
from reame.protocol.choices import ChatExchange, CompletionExchange
from reame.protocol.embeddings import EmbeddingExchange, EmbeddingRequest
from reame.protocol.endpoints import CHAT, EMBEDDINGS, RESPONSES
from reame.protocol.exchange import Exchange
from reame.protocol.failures import Failure, too_many_generations
from reame.protocol.replies import ReplyObject
from reame.protocol.requests import ChatRequest, CompletionRequest, Defaults
from reame.protocol.response_request import ResponseRequest
from reame.protocol.responses import ResponseExchange
from reame.protocol.wire import parse_fields
from reame.reply import Reply, Usage


class Stopped(Exception):
    """The worker was told to stop."""


class EngineWorker:
    """For one job. What it uses is charged to `account`."""

    def __init__(
        self,
        engine: Engine,
        defaults: Defaults,
        tenant: str,
        account: Account | None = None,
        max_queue: int | None = None,
    ) -> None:
        self.model = str(AnswerKey.of(engine, defaults))
        self.parallel = engine.parallel
        self.context = engine.context_length
        self._engine = engine
        self._defaults = defaults
        self._tenant = tenant
        self._account = account or Account()
        self._max_queue = max_queue
        self._changed = threading.Condition()
        self._calls: dict[int, list[Generation]] = {}
        """By thread."""
        self._embeddings: set[EmbeddingExchange] = set()
        self._stopped = False

    def compute(self, requests: Iterable[Request]) -> Answers:
        try:
            yield from answer_concurrently(self.answer, requests, self.parallel)
        except BaseException:
            self.stop()
            with self._changed:  # The engine may be closed next.
                self._changed.wait_for(lambda: not self._calls)
            raise

    def stop(self) -> None:
        """Any thread may call it. `compute` then raises Stopped."""
        with self._changed:
            self._stopped = True
            for generations in self._calls.values():
                for generation in generations:
                    generation.cancel()
            for exchange in self._embeddings:
                exchange.cancel()

    def answer(self, request: Request) -> Answer:
        with self._call() as generations:
            try:
                status, reply = 200, self._reply(request, generations)
            except ReameError as error:
                failure = Failure.of(error)
                status, reply = failure.status, failure.body()
        self._check_running()  # Or a cancellation, or the engine's closing, would be stored as the answer.
        return Answer(status, reply.model_dump(mode="json"))

    def _reply(self, request: Request, generations: list[Generation]) -> ReplyObject:
        if request.url == EMBEDDINGS:
            return self._embed(parse_fields(request.in_background(), EmbeddingRequest))
        exchange = self._exchange(request.url, request.in_background())
        if self._max_queue is not None and exchange.generations > self._max_queue:
            raise too_many_generations(exchange.generations, self._max_queue)
        try:
            with exchange.renaming_fields():
                exchange.start(generations)
                self._check_running()
                replies = [generation.result() for generation in generations]
            self._check_running()  # A cancelled reply cannot be worded.
            self._charge(replies, exchange.per_prompt)
            return exchange.whole(replies)
        finally:
            for generation in generations:
                generation.cancel()
            exchange.clean_up()

    def _embed(self, body: EmbeddingRequest) -> ReplyObject:
        exchange = EmbeddingExchange(body, self._engine, self._tenant)
        with self._changed:
            self._check_running()
            self._embeddings.add(exchange)
        try:
            reply = exchange.whole(exchange.result())
        finally:
            with self._changed:
                self._embeddings.remove(exchange)
        self._account.spend(reply.usage.prompt_tokens)
        return reply

    def _exchange(self, url: str, body: Json) -> Exchange:
        context = (self._engine, self._defaults, self._tenant)
        if url == CHAT:
            return ChatExchange(parse_fields(body, ChatRequest), *context)
        if url == RESPONSES:
            return ResponseExchange(parse_fields(body, ResponseRequest), *context)
        return CompletionExchange(parse_fields(body, CompletionRequest), *context)

    def _charge(self, replies: list[Reply], per_prompt: int) -> None:
        for start in range(0, len(replies), per_prompt):
            usage = Usage.joint([reply.usage for reply in replies[start : start + per_prompt]])
            self._account.spend(usage.prompt_tokens, usage.cached_tokens, usage.completion_tokens)

    def _check_running(self) -> None:
        if self._stopped:
            raise Stopped

    @contextmanager
    def _call(self) -> Iterator[list[Generation]]:
        with self._changed:
            self._check_running()
            generations = self._calls[threading.get_ident()] = []
        try:
            yield generations
        finally:
            with self._changed:
                del self._calls[threading.get_ident()]
                self._changed.notify_all()


def cluster_engine(settings: Settings, cpus: int) -> Engine:
    """On a machine that has granted the job `cpus`, which may be fewer than it has."""
    if settings.threads is None and cpus < usable_cores():
        settings = replace(settings, threads=cpus)
    return Engine.from_settings(settings)


@contextmanager
def cluster_worker(settings: Settings, cpus: int) -> Iterator[EngineWorker]:
    with cluster_engine(settings, cpus) as engine:
        yield EngineWorker(engine, Defaults(), DEFAULT_TENANT)
