"""Chat and completions. They differ in their names, and in how a choice holds its text."""

import time
import uuid
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar

from pydantic import MISSING

from reame.engine import Engine
from reame.errors import RequestError
from reame.generation import Generation
from reame.protocol import logprobs
from reame.protocol.choice_replies import (
    AssistantMessage,
    ChatChoice,
    ChatCompletion,
    ChatCompletionChunk,
    Choice,
    ChoicesReply,
    ChunkChoice,
    FunctionDelta,
    MessageDelta,
    MessageToolCall,
    TextChoice,
    TextCompletion,
    ToolCallDelta,
)
from reame.protocol.exchange import Events, Exchange
from reame.protocol.replies import CompletionUsage, decisions_of, json_parts
from reame.protocol.requests import ChatRequest, ChoicesRequest, CompletionRequest, Defaults, EngineOptions
from reame.protocol.task_answers import submit_to_task
from reame.reply import Piece, Reply, Timings, Usage
from reame.request.messages import ToolCall
from reame.request.prompts import Prompt


class ChoicesExchange(Exchange):
    field_names = {"schema": "response_format", "thinking": "reasoning_effort"}  # noqa: RUF012
    id_prefix: ClassVar[str]
    whole_type: ClassVar[type[ChoicesReply]]
    chunk_type: ClassVar[type[ChoicesReply]]

    def __init__(
        self, request: ChoicesRequest, engine: Engine, defaults: Defaults, tenant: str, prompts: int
    ) -> None:
        super().__init__(
            stream=request.stream, generations=prompts * request.candidates, per_prompt=request.candidates
        )
        self._engine = engine
        self._task = request.task
        self._defaults = defaults = defaults if request.task is None else Defaults()
        self._tenant = tenant
        self._n = request.n
        self._options = request.engine_options(defaults) | {"tenant": tenant}
        self._include_usage = bool(request.stream_options.include_usage)
        self._head: dict[str, Any] = {
            "id": f"{self.id_prefix}-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": engine.name,
            "system_fingerprint": engine.fingerprint,
        }

    def whole(self, replies: Sequence[Reply]) -> ChoicesReply:
        rest, choices = self._apart(replies)
        return rest.model_copy(update={"choices": list(choices)})

    def whole_json(self, replies: Sequence[Reply]) -> Iterator[str]:
        """With log probabilities, all the choices at once could take gigabytes."""
        rest, choices = self._apart(replies)
        yield from json_parts(rest, "choices", choices)

    def piece(self, index: int, piece: Piece) -> Events:
        return [self._chunk(self._chunk_choice(index, piece))]

    def finish(self, index: int, reply: Reply) -> Events:
        choice = _ended(self._chunk_choice(index, Piece()), reply)
        return [self._chunk(choice, timings=reply.timings, **(decisions_of(reply) if index == 0 else {}))]

    def closing(self, replies: Sequence[Reply]) -> Events:
        return [self._chunk(**self._totals(replies))] if self._include_usage else []

    def heartbeat(self) -> Events:
        return self.piece(0, Piece())

    def _apart(self, replies: Sequence[Reply]) -> tuple[ChoicesReply, Iterator[Choice]]:
        chosen = [reply for group in self._by_prompt(replies) for reply in self._best(group)]
        rest = self.whole_type(**self._head, choices=[], **self._totals(replies), **decisions_of(chosen[0]))
        return rest, (_ended(self._whole_choice(index, reply), reply) for index, reply in enumerate(chosen))

    def _submit(self, prompt: Prompt, more: EngineOptions) -> list[Generation]:
        ranks = self.per_prompt > self._n
        options: EngineOptions = self._options | ({"logprobs": 0} if ranks else {}) | more
        if self._task is not None:
            return [submit_to_task(self._engine, self._task, prompt, {"n": self.per_prompt} | options)]
        try:
            return self._engine.choices(prompt, self.per_prompt, stream=self.stream, **options)
        except RequestError as error:
            if ranks and error.param == "n":
                raise RequestError(str(error).replace("Invalid n", "Invalid best_of"), "best_of") from None
            raise

    def _by_prompt(self, replies: Sequence[Reply]) -> list[Sequence[Reply]]:
        return [replies[start : start + self.per_prompt] for start in range(0, len(replies), self.per_prompt)]

    def _best(self, candidates: Sequence[Reply]) -> Sequence[Reply]:
        return candidates if len(candidates) == self._n else sorted(candidates, key=_surprise)[: self._n]

    def _totals(self, replies: Sequence[Reply]) -> dict[str, Any]:
        groups = self._by_prompt(replies)
        usages = [asdict(Usage.joint([reply.usage for reply in group])) for group in groups]
        usage = Usage(**{name: sum(each[name] for each in usages) for name in usages[0]})
        timings = replace(Timings.joint([reply.timings for reply in replies]), cache_n=usage.cached_tokens)
        return {"usage": CompletionUsage.of(usage), "timings": timings}

    def _chunk(self, *choices: Choice, **fields: Any) -> ChoicesReply:
        if self._include_usage:
            fields.setdefault("usage", None)
        return self.chunk_type(**self._head, choices=choices, **fields)

    @abstractmethod
    def _whole_choice(self, index: int, reply: Reply) -> Choice: ...

    @abstractmethod
    def _chunk_choice(self, index: int, piece: Piece) -> Choice: ...


class ChatExchange(ChoicesExchange):
    id_prefix = "chatcmpl"
    whole_type = ChatCompletion
    chunk_type = ChatCompletionChunk

    def __init__(self, request: ChatRequest, engine: Engine, defaults: Defaults, tenant: str) -> None:
        super().__init__(request, engine, defaults, tenant, prompts=1)
        self._request = request
        self._call_ids: dict[int, list[str]] = defaultdict(list)

    def start(self, started: list[Generation]) -> None:
        request, defaults = self._request, self._defaults
        if defaults.system is not None and self._continues_a_chat():
            defaults = replace(defaults, system=None)
        scores = {"logprobs": request.top_logprobs} if request.logprobs else {}
        started += self._submit(request.engine_prompt(defaults), scores)

    def opening(self) -> Events:
        delta = MessageDelta(role="assistant", content="")
        return [self._chunk(ChunkChoice(index=index, delta=delta)) for index in range(self._n)]

    def _continues_a_chat(self) -> bool:
        session = self._request.session
        return session is not None and bool(self._engine.sessions.get(session, tenant=self._tenant).messages)

    def _whole_choice(self, index: int, reply: Reply) -> ChatChoice:
        message = AssistantMessage(
            content=None if reply.tool_calls and not reply.text else reply.text,
            reasoning_content=reply.reasoning or MISSING,
            tool_calls=[MessageToolCall.of(call) for call in reply.tool_calls] or MISSING,
        )
        return ChatChoice(index=index, message=message, logprobs=self._logprobs(reply.piece))

    def _chunk_choice(self, index: int, piece: Piece) -> ChunkChoice:
        delta = MessageDelta(
            content=piece.text or MISSING,
            reasoning_content=piece.reasoning or MISSING,
            tool_calls=[_call_delta(call, self._call_ids[index]) for call in piece.tool_calls] or MISSING,
        )
        return ChunkChoice(index=index, delta=delta, logprobs=self._logprobs(piece))

    def _logprobs(self, piece: Piece) -> logprobs.ChatLogprobs | None:
        if not (piece.logprobs and self._request.logprobs):
            return None
        return logprobs.for_chat(piece.logprobs, self._engine.vocabulary.bytes_of)


class CompletionExchange(ChoicesExchange):
    id_prefix = "cmpl"
    whole_type = chunk_type = TextCompletion

    def __init__(self, request: CompletionRequest, engine: Engine, defaults: Defaults, tenant: str) -> None:
        super().__init__(request, engine, defaults, tenant, prompts=len(request.prompt))
        self._request = request
        self._scored = request.logprobs is not None and request.logprobs is not False
        self._echoes: list[str] = []
        """For each choice."""
        self._offsets: dict[int, int] = defaultdict(int)

    def start(self, started: list[Generation]) -> None:
        request = self._request
        options: EngineOptions = {"logprobs": request.logprobs} if self._scored else {}
        options["prompt_logprobs"] = request.echo and (self._scored or self._options["max_tokens"] == 0)
        for prompt in request.prompt:
            started += self._submit(prompt, options | {"suffix": request.suffix})
            self._echoes += [self._text_of(prompt) if request.echo else ""] * self._n

    def opening(self) -> Events:
        return [
            self._chunk(TextChoice(index=index, text=echo)) for index, echo in enumerate(self._echoes) if echo
        ]

    def _text_of(self, prompt: str | list[int]) -> str:
        return prompt if isinstance(prompt, str) else self._engine.detokenize(prompt)

    def _whole_choice(self, index: int, reply: Reply) -> TextChoice:
        return self._chunk_choice(index, replace(reply.piece, text=self._echoes[index] + reply.text))

    def _chunk_choice(self, index: int, piece: Piece) -> TextChoice:
        scores = None
        if piece.logprobs and self._scored:
            bytes_of, offset = self._engine.vocabulary.bytes_of, self._offsets[index]
            scores, self._offsets[index] = logprobs.for_completion(piece.logprobs, bytes_of, offset)
        return TextChoice(index=index, text=piece.text, logprobs=scores)


def _ended(choice: Choice, reply: Reply) -> Choice:
    return choice.model_copy(update={"finish_reason": reply.finish_reason, **decisions_of(reply)})


def _call_delta(call: ToolCall, known_ids: list[str]) -> ToolCallDelta:
    """Adds a new call to `known_ids`."""
    if call.id in known_ids:
        return ToolCallDelta(index=known_ids.index(call.id), function=FunctionDelta(arguments=call.arguments))
    known_ids.append(call.id)
    function = FunctionDelta(name=call.name, arguments=call.arguments)
    return ToolCallDelta(index=len(known_ids) - 1, id=call.id, type="function", function=function)


def _surprise(reply: Reply) -> float:
    """For each token of the answer."""
    return (
        -float(reply.logprobs.values[-len(reply.tokens) :].mean()) if reply.logprobs and reply.tokens else 0
    )
