"""Holds the answers to OpenAI's format to a sheet's rule: what may be null and is not in the text is null."""

from collections.abc import Iterator
from typing import Any

from reame.batch.work import Request
from reame.decide.checking import check
from reame.errors import RequestError
from reame.files.rows import Json, dump_json, parse_json
from reame.protocol.endpoints import CHAT, EMBEDDINGS, RESPONSES
from reame.protocol.requests import ChatRequest, CompletionRequest, Defaults
from reame.protocol.response_request import ResponseRequest
from reame.protocol.wire import parse_fields

_PROMPT = ("instructions", "messages", "input", "prompt", "suffix")
_NOT_SAID = ("role", "type", "id", "call_id", "tool_call_id")


def take_out_guesses(request: Request, reply: Json, defaults: Defaults) -> bool:
    """Changes `reply`, and says whether it did. What it takes out stays beside the answer, as `guesses`."""
    if (schema := _schema(request, defaults)) is None:
        return False
    # Which part is the document is not known, so a value that stands anywhere in the request is kept.
    text = "\n".join(_strings([request.body.get(name) for name in _PROMPT] + [defaults.system]))
    changed = False
    for choice, holder, key in _answers(request.url, reply):
        try:
            answer, _, guesses = check(parse_json(holder[key] or ""), schema, text)
        except (ValueError, RecursionError):  # It was cut short, or is a call.
            continue
        if guesses:
            holder[key], choice["guesses"], changed = dump_json(answer), guesses, True
    return changed


def _schema(request: Request, defaults: Defaults) -> Json | None:
    """None also if the line does not hold the whole of its prompt as text."""
    if request.url == EMBEDDINGS:
        return None
    asked: ChatRequest | CompletionRequest | ResponseRequest
    try:
        if request.url == CHAT:
            asked, is_whole = parse_fields(request.in_background(), ChatRequest), True
        elif request.url == RESPONSES:
            asked = parse_fields(request.in_background(), ResponseRequest)
            refers = any(item.type == "item_reference" for item in asked.input)
            is_whole = not refers and asked.previous_response_id is None
        else:
            asked = parse_fields(request.in_background(), CompletionRequest)
            is_whole = all(isinstance(prompt, str) for prompt in asked.prompt)
        return asked.engine_options(defaults).get("schema") if is_whole and asked.task is None else None
    except RequestError:  # A server of another release has answered it.
        return None


def _answers(url: str, reply: Json) -> Iterator[tuple[Json, Json, str]]:
    """For each: the object that has its `confidences`, the one that has its text, and the text's key."""
    if url == RESPONSES:
        messages = (item for item in reply["output"] if item["type"] == "message")
        yield from ((reply, part, "text") for message in messages for part in message["content"])
    else:
        for choice in reply["choices"]:
            yield (choice, choice["message"], "content") if url == CHAT else (choice, choice, "text")


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([inner for name, inner in value.items() if name not in _NOT_SAID])
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner)
