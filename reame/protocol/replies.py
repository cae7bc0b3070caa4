"""What every reply is made of. These models build the replies, and are also their OpenAPI description."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal

from pydantic import MISSING, BaseModel, ConfigDict

from reame.answer import FieldAnswer
from reame.reply import Classification, Reply, Usage, Vote


def _require_defaults(schema: dict[str, Any]) -> None:
    """A field that has a default is always sent."""
    required = schema.get("required", ())
    properties = schema["properties"].items()
    schema["required"] = [name for name, field in properties if name in required or "default" in field]


class ReplyObject(BaseModel):
    """A JSON object in a reply. A field that is `MISSING` is left out, and one that is None is null."""

    model_config = ConfigDict(extra="forbid", json_schema_extra=_require_defaults)

    @property
    def event_name(self) -> str | None:
        """What it is called in a stream, if the stream names its events."""
        return None


def json_parts(
    rest: ReplyObject, name: str, items: Iterator[ReplyObject], per_part: int = 1
) -> Iterator[str]:
    """`rest` with `items` as its list `name`, in parts that are built only as they are asked for."""
    yield rest.model_dump_json(exclude={name}).removesuffix("}") + f',"{name}":['
    texts, comma = (item.model_dump_json() for item in items), ""
    while part := ",".join(islice(texts, per_part)):
        yield comma + part
        comma = ","
    yield "]}"


class Deleted(ReplyObject):
    id: str
    object: str
    deleted: Literal[True] = True


class Decisions(ReplyObject):
    """How an answer was chosen, in fields that Reame adds to OpenAI's."""

    conclave: Vote | MISSING = MISSING
    classification: Classification | MISSING = MISSING
    fields: dict[str, FieldAnswer] | MISSING = MISSING
    task_version: str | MISSING = MISSING
    confidences: dict[str, float] | MISSING = MISSING


def decisions_of(reply: Reply) -> dict[str, Any]:
    """The fields of `Decisions`."""
    of_task = {"fields": reply.answer.fields, "task_version": reply.answer.version} if reply.answer else {}
    return {
        "conclave": reply.vote or MISSING,
        "classification": reply.classification or MISSING,
        "confidences": reply.confidences or MISSING,
        **of_task,
    }


class PromptTokensDetails(ReplyObject):
    cached_tokens: int


class CompletionTokensDetails(ReplyObject):
    accepted_prediction_tokens: int
    rejected_prediction_tokens: int


class CompletionUsage(ReplyObject):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: PromptTokensDetails
    completion_tokens_details: CompletionTokensDetails

    @staticmethod
    def of(usage: Usage) -> "CompletionUsage":
        return CompletionUsage(
            prompt_tokens=usage.prompt_tokens,
            completion_tokens=usage.completion_tokens,
            total_tokens=usage.prompt_tokens + usage.completion_tokens,
            prompt_tokens_details=PromptTokensDetails(cached_tokens=usage.cached_tokens),
            completion_tokens_details=CompletionTokensDetails(
                accepted_prediction_tokens=usage.accepted_prediction_tokens,
                rejected_prediction_tokens=usage.rejected_prediction_tokens,
            ),
        )
