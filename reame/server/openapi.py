"""What FastAPI cannot tell from a route's signature: its events, its form, its errors and its key."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from reame.protocol.failures import ErrorReply
from reame.protocol.wire import WireObject
from reame.server.auth import OPEN_PATHS

_Json = dict[str, Any]


def streams(event_type: Any) -> dict[int | str, _Json]:
    """A route's `responses`, if it can answer with a stream."""
    schema = _schema(event_type | ErrorReply) | {"description": "The data of each event before [DONE]."}
    return {200: {"content": {"text/event-stream": {"schema": schema}}}}


def takes_form(form_type: type[WireObject]) -> _Json:
    """A route's `openapi_extra`, if it reads a form by itself."""
    content = {"multipart/form-data": {"schema": form_type.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}


def errors() -> dict[int | str, _Json]:
    """The `responses` of every route."""
    content = {"application/json": {"schema": _schema(ErrorReply)}}
    return {"default": {"description": "A refusal or a failure.", "content": content}}


def description(app: FastAPI) -> _Json:
    described = app.openapi()
    components = described["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in described["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"key": []}, {}]
            for response in operation["responses"].values():
                for content in response["content"].values():
                    components["schemas"] |= content["schema"].pop("$defs", {})
    return described


def _schema(reply_type: Any) -> _Json:
    """`description` moves its definitions to where it refers."""
    place = "#/components/schemas/{model}"
    return TypeAdapter(reply_type).json_schema(mode="serialization", ref_template=place)
