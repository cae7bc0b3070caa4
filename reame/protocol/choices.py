"""Chat and completions. They differ in their names, and in how a choice holds its text."""

import time
import uuid
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import ClassVar

from reame.engine import Engine
from reame.errors import RequestError
from reame.generation import Generation
from reame.protocol import logprobs
from reame.protocol.exchange import Exchange, Json
from reame.protocol.requests import ChatRequest, ChoicesRequest, CompletionRequest, Defaults, Options
from reame.reply import Piece, Reply, Timings, Usage
from reame.request.prompts import Prompt


class Choices(Exchange):
    field_names = {"schema": "response_format", "thinking": "reasoning_effort"}  # noqa: RUF012
    id_prefix: ClassVar[str]
    whole_object: ClassVar[str]
    chunk_object: ClassVar[str]

    def __init__(
        self, request: ChoicesRequest, engine: Engine, defaults: Defaults, tenant: str, prompts: int
    ) -> None:
        super().__init__(
            stream=request.stream, generations=prompts * request.candidates, per_prompt=request.candidates
        )
        self._engine = engine
        self._defaults = defaults
        self._tenant = tenant
        self._n = request.n
        self._options = request.engine_options(defaults) | {"tenant": tenant}
        self._include_usage = bool(request.stream_options.include_usage)
        self._head: Json = {
            "id": f"{self.id_prefix}-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": engine.name,
            "system_fingerprint": engine.fingerprint,
        }

    def whole(self, replies: Sequence[Reply]) -> Json:
        chosen = [reply for group in self._by_prompt(replies) for reply in self._best(group)]
        choices = [
            _choice(index, self._whole_text(index, reply), reply.finish_reason) | verdicts_of(reply)
            for index, reply in enumerate(chosen)
        ]
        body = {**self._head, "object": self.whole_object, "choices": choices}
        return body | self._accounts(replies) | verdicts_of(chosen[0])

    def piece(self, index: int, piece: Piece) -> list[Json]:
        return [self._chunk(_choice(index, self._chunk_text(index, piece)))]

    def finish(self, index: int, reply: Reply) -> list[Json]:
        choice = _choice(index, self._chunk_text(index, Piece()), reply.finish_reason) | verdicts_of(reply)
        return [
            self._chunk(choice)
            | {"timings": asdict(reply.timings)}
            | (verdicts_of(reply) if index == 0 else {})
        ]

    def closing(self, replies: Sequence[Reply]) -> list[Json]:
        return [self._chunk() | self._accounts(replies)] if self._include_usage else []

    def heartbeat(self) -> list[Json]:
        return self.piece(0, Piece())

    def _submit(self, prompt: Prompt, more: Options) -> list[Generation]:
        ranks = self.per_prompt > self._n
        options: Options = self._options | ({"logprobs": 0} if ranks else {}) | more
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

    def _accounts(self, replies: Sequence[Reply]) -> Json:
        groups = self._by_prompt(replies)
        usages = [asdict(Usage.joint([reply.usage for reply in group])) for group in groups]
        usage = Usage(**{name: sum(each[name] for each in usages) for name in usages[0]})
        timings = replace(Timings.joint([reply.timings for reply in replies]), cache_n=usage.cached_tokens)
        return {"usage": usage_of(usage), "timings": asdict(timings)}

    def _chunk(self, *choices: Json) -> Json:
        chunk = {**self._head, "object": self.chunk_object, "choices": choices}
        return chunk | {"usage": None} if self._include_usage else chunk

    @abstractmethod
    def _whole_text(self, index: int, reply: Reply) -> Json: ...

    @abstractmethod
    def _chunk_text(self, index: int, piece: Piece) -> Json: ...


class Chat(Choices):
    id_prefix = "chatcmpl"
    whole_object = "chat.completion"
    chunk_object = "chat.completion.chunk"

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

    def opening(self) -> list[Json]:
        return [
            self._chunk(_choice(index, {"delta": {"role": "assistant", "content": ""}}))
            for index in range(self._n)
        ]

    def _continues_a_chat(self) -> bool:
        session = self._request.session
        return session is not None and bool(self._engine.sessions.get(session, tenant=self._tenant).messages)

    def _whole_text(self, index: int, reply: Reply) -> Json:
        silent = {"content": None} if reply.tool_calls and not reply.text else {}
        return {"message": reply.message | silent | {"refusal": None}} | self._logprobs(reply.piece)

    def _chunk_text(self, index: int, piece: Piece) -> Json:
        known, calls = self._call_ids[index], []
        for call in piece.tool_calls:
            if call.id in known:
                calls.append({"index": known.index(call.id), "function": {"arguments": call.arguments}})
            else:
                calls.append({"index": len(known), **call.to_dict()})
                known.append(call.id)
        delta = {"content": piece.text, "reasoning_content": piece.reasoning, "tool_calls": calls}
        return {"delta": {name: value for name, value in delta.items() if value}} | self._logprobs(piece)

    def _logprobs(self, piece: Piece) -> Json:
        if not (piece.logprobs and self._request.logprobs):
            return {}
        return {"logprobs": logprobs.for_chat(piece.logprobs, self._engine.vocabulary.bytes_of)}


class Completion(Choices):
    id_prefix = "cmpl"
    whole_object = "text_completion"
    chunk_object = "text_completion"

    def __init__(self, request: CompletionRequest, engine: Engine, defaults: Defaults, tenant: str) -> None:
        super().__init__(request, engine, defaults, tenant, prompts=len(request.prompt))
        self._request = request
        self._scored = request.logprobs is not None and request.logprobs is not False
        self._echoes: list[str] = []
        """For each choice."""
        self._offsets: dict[int, int] = defaultdict(int)

    def start(self, started: list[Generation]) -> None:
        request = self._request
        options: Options = {"logprobs": request.logprobs} if self._scored else {}
        options["prompt_logprobs"] = request.echo and (self._scored or self._options["max_tokens"] == 0)
        for prompt in request.prompt:
            started += self._submit(prompt, options | {"suffix": request.suffix})
            echo = (
                ""
                if not request.echo
                else prompt
                if isinstance(prompt, str)
                else self._engine.detokenize(prompt)
            )
            self._echoes += [echo] * self._n

    def opening(self) -> list[Json]:
        return [
            self._chunk(_choice(index, {"text": echo})) for index, echo in enumerate(self._echoes) if echo
        ]

    def _whole_text(self, index: int, reply: Reply) -> Json:
        return self._chunk_text(index, reply.piece) | {"text": self._echoes[index] + reply.text}

    def _chunk_text(self, index: int, piece: Piece) -> Json:
        if not (piece.logprobs and self._scored):
            return {"text": piece.text}
        spell = self._engine.vocabulary.bytes_of
        scores, self._offsets[index] = logprobs.for_completion(piece.logprobs, spell, self._offsets[index])
        return {"text": piece.text, "logprobs": scores}


def _choice(index: int, text: Json, finish_reason: str | None = None) -> Json:
    return {"index": index, "logprobs": None, **text, "finish_reason": finish_reason}


def _surprise(reply: Reply) -> float:
    """For each token of the answer."""
    return (
        -float(reply.logprobs.values[-len(reply.tokens) :].mean()) if reply.logprobs and reply.tokens else 0
    )


def verdicts_of(reply: Reply) -> Json:
    verdicts = {"conclave": reply.vote, "classification": reply.classification}
    return {name: asdict(verdict) for name, verdict in verdicts.items() if verdict}


def usage_of(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {
            "accepted_prediction_tokens": usage.accepted_prediction_tokens,
            "rejected_prediction_tokens": usage.rejected_prediction_tokens,
        },
    }
