"""The JSON of a reply, whole or in chunks. Plain dictionaries, since one is built for every token."""

import time
import uuid
from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import ClassVar

from reame.reply import Reply, Usage

Json = dict[str, object]


class ReplyFormat(ABC):
    """Words the reply to one request. The two endpoints differ only in their names and in a choice's text."""

    id_prefix: ClassVar[str]
    whole_object: ClassVar[str]
    chunk_object: ClassVar[str]

    def __init__(self, model: str, fingerprint: str, include_usage: bool) -> None:
        self._include_usage = include_usage
        self._head: Json = {
            "id": f"{self.id_prefix}-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": model,
            "system_fingerprint": fingerprint,
        }

    def whole(self, reply: Reply) -> Json:
        choice = _choice(self._whole_text(reply.text), reply.finish_reason)
        accounts = {"usage": usage_of(reply.usage), "timings": asdict(reply.timings)}
        return {**self._head, "object": self.whole_object, "choices": [choice], **accounts}

    def opening(self) -> list[Json]:
        return []

    def piece(self, text: str) -> Json:
        return self._chunk(_choice(self._chunk_text(text)))

    def closing(self, reply: Reply) -> list[Json]:
        timings = {"timings": asdict(reply.timings)}
        chunks = [self._chunk(_choice(self._chunk_text(""), reply.finish_reason)) | timings]
        if self._include_usage:
            chunks.append(self._chunk() | {"usage": usage_of(reply.usage)} | timings)
        return chunks

    def _chunk(self, *choices: Json) -> Json:
        chunk = {**self._head, "object": self.chunk_object, "choices": choices}
        if self._include_usage:
            chunk["usage"] = None
        return chunk

    @abstractmethod
    def _whole_text(self, text: str) -> Json: ...

    @abstractmethod
    def _chunk_text(self, text: str) -> Json: ...


class ChatFormat(ReplyFormat):
    id_prefix = "chatcmpl"
    whole_object = "chat.completion"
    chunk_object = "chat.completion.chunk"

    def opening(self) -> list[Json]:
        return [self._chunk(_choice({"delta": {"role": "assistant", "content": ""}}))]

    def _whole_text(self, text: str) -> Json:
        return {"message": {"role": "assistant", "content": text, "refusal": None}}

    def _chunk_text(self, text: str) -> Json:
        return {"delta": {"content": text} if text else {}}


class CompletionFormat(ReplyFormat):
    id_prefix = "cmpl"
    whole_object = "text_completion"
    chunk_object = "text_completion"

    def _whole_text(self, text: str) -> Json:
        return {"text": text}

    def _chunk_text(self, text: str) -> Json:
        return {"text": text}


def _choice(text: Json, finish_reason: str | None = None) -> Json:
    return {"index": 0, **text, "logprobs": None, "finish_reason": finish_reason}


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
