"""The OpenAPI description. Bodies are described by the models that read them."""

import re
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

from pydantic.json_schema import models_json_schema

from reame.protocol.embeddings import EmbeddingRequest
from reame.protocol.exchange import Json
from reame.protocol.requests import ChatRequest, CompletionRequest, ForgetRequest, WarmRequest
from reame.protocol.response_request import ResponseRequest
from reame.protocol.wire import WireObject
from reame.server import reply_schemas as replies
from reame.server.auth import OPEN_PATHS
from reame.server.batches.files import FilePage, Upload
from reame.server.batches.pages import Page
from reame.server.batches.routes import BatchRequest
from reame.server.tokens import DetokenizeRequest, TokenizeRequest


class _Operation(NamedTuple):
    summary: str
    reply: Json | None
    """None is text."""
    body: type[WireObject] | None = None
    event: Json | None = None
    query: type[WireObject] | None = None
    text_type: str = "text/plain"


_OPERATIONS = {
    "post /v1/chat/completions": _Operation("Answer messages", replies.CHAT, ChatRequest, replies.CHAT_CHUNK),
    "post /v1/completions": _Operation(
        "Continue prompts", replies.COMPLETION, CompletionRequest, replies.COMPLETION
    ),
    "post /v1/responses": _Operation(
        "Create a response", replies.RESPONSE, ResponseRequest, replies.RESPONSE_EVENT
    ),
    "delete /v1/responses/{response_id}": _Operation("Delete a stored response", replies.DELETED),
    "post /v1/embeddings": _Operation("Embed texts", replies.EMBEDDINGS, EmbeddingRequest),
    "post /v1/warm": _Operation("Compute a prefix ahead of time", replies.WARMED, WarmRequest),
    "post /v1/forget": _Operation("Erase what a user has left", replies.FORGOTTEN, ForgetRequest),
    "post /v1/sessions": _Operation("Create a session", replies.SESSION),
    "get /v1/sessions/{session_id}": _Operation("Describe a session", replies.SESSION),
    "delete /v1/sessions/{session_id}": _Operation("Delete a session", replies.DELETED),
    "post /v1/sessions/{session_id}/save": _Operation("Save a session", replies.SESSION),
    "post /v1/sessions/{session_id}/load": _Operation("Go back to a session's last save", replies.SESSION),
    "post /v1/files": _Operation("Upload a batch's input", replies.FILE, Upload),
    "get /v1/files": _Operation("List files", replies.FILES, query=FilePage),
    "get /v1/files/{file_id}": _Operation("Describe a file", replies.FILE),
    "get /v1/files/{file_id}/content": _Operation("Download a file", None),
    "delete /v1/files/{file_id}": _Operation("Delete a file", replies.DELETED),
    "post /v1/batches": _Operation("Start a batch", replies.BATCH, BatchRequest),
    "get /v1/batches": _Operation("List batches", replies.BATCHES, query=Page),
    "get /v1/batches/{batch_id}": _Operation("Describe a batch", replies.BATCH),
    "post /v1/batches/{batch_id}/cancel": _Operation("Cancel a batch", replies.BATCH),
    "get /v1/models": _Operation("List the one model", replies.MODELS),
    "get /v1/models/{name}": _Operation("Describe the model", replies.MODEL),
    "get /v1/usage": _Operation("Count what tenants have used", replies.ACCOUNTS),
    "get /v1/activity": _Operation("Read the dashboard's figures", replies.ACTIVITY),
    "post /tokenize": _Operation("Turn text or messages into tokens", replies.TOKENS, TokenizeRequest),
    "post /detokenize": _Operation("Turn tokens into text", replies.DETOKENIZED, DetokenizeRequest),
    "get /tokenizer_info": _Operation("Describe the tokenizer", replies.TOKENIZER),
    "get /": _Operation("Show the dashboard", None, text_type="text/html"),
    "get /health": _Operation("Check that the server answers", replies.HEALTH),
    "get /metrics": _Operation("Read Prometheus metrics", None),
    "get /openapi.json": _Operation("Read this description", {"type": "object"}),
}
_PLACE = "#/components/schemas/"


@cache
def description() -> Json:
    bodies = [operation.body for operation in _OPERATIONS.values() if operation.body]
    _, schemas = models_json_schema(
        [(body, "validation") for body in bodies], ref_template=_PLACE + "{model}"
    )
    paths: Json = {}
    for route, operation in _OPERATIONS.items():
        method, path = route.split()
        paths.setdefault(path, {})[method] = _describe(path, operation)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Reame", "version": version("reame")},
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"] | {"Error": replies.ERROR},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe(path: str, operation: _Operation) -> Json:
    error = {"$ref": _PLACE + "Error"}
    content = _json(operation.reply) if operation.reply else {operation.text_type: {"schema": replies.TEXT}}
    if operation.event:
        each = replies.either(operation.event, error) | {
            "description": "The data of each event before [DONE]."
        }
        content["text/event-stream"] = {"schema": each}
    described: Json = {
        "summary": operation.summary,
        "security": [] if path in OPEN_PATHS else [{"key": []}, {}],
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": replies.TEXT}
            for name in re.findall(r"{(\w+)}", path)
        ],
        "responses": {
            "200": {"description": "Success.", "content": content},
            "default": {"description": "A refusal or a failure.", "content": _json(error)},
        },
    }
    if operation.query:
        fields = operation.query.model_json_schema()["properties"]
        described["parameters"] += [{"name": name, "in": "query", "schema": fields[name]} for name in fields]
    if operation.body:
        media = "multipart/form-data" if operation.body is Upload else "application/json"
        schema = {"$ref": _PLACE + operation.body.__name__}
        described["requestBody"] = {"required": True, "content": {media: {"schema": schema}}}
    return described


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
