"""JSON Schemas of what the server sends. The tests hold real replies against them."""

from dataclasses import fields

from pydantic import TypeAdapter

from reame.counters.accounts import Account
from reame.counters.activity import Work
from reame.protocol.exchange import Json
from reame.reply import Classification, Timings, Vote
from reame.server.batches.records import STATUSES

TEXT: Json = {"type": "string"}
INTEGER: Json = {"type": "integer"}
NUMBER: Json = {"type": "number"}
BOOLEAN: Json = {"type": "boolean"}
NULL: Json = {"type": "null"}


def shape(optional: Json | None = None, /, **required: Json) -> Json:
    properties = required | (optional or {})
    return {
        "type": "object",
        "properties": properties,
        "required": [*required],
        "additionalProperties": False,
    }


def array(items: Json) -> Json:
    return {"type": "array", "items": items}


def mapping(values: Json) -> Json:
    return {"type": "object", "additionalProperties": values}


def either(*choices: Json) -> Json:
    return {"anyOf": [*choices]}


def word(*words: str) -> Json:
    return {"enum": [*words]}


def _of(kind: type) -> Json:
    return shape(**TypeAdapter(kind).json_schema()["properties"])


ERROR = shape(error=shape(message=TEXT, type=TEXT, param=either(TEXT, NULL), code=either(TEXT, NULL)))
USAGE = shape(
    prompt_tokens=INTEGER,
    completion_tokens=INTEGER,
    total_tokens=INTEGER,
    prompt_tokens_details=shape(cached_tokens=INTEGER),
    completion_tokens_details=shape(accepted_prediction_tokens=INTEGER, rejected_prediction_tokens=INTEGER),
)
_TIMINGS = _of(Timings)
_VERDICTS = {"conclave": _of(Vote), "classification": _of(Classification)}
_TOKEN = {"token": TEXT, "logprob": NUMBER, "bytes": array(INTEGER)}
_CHAT_LOGPROBS = shape(content=array(shape(**_TOKEN, top_logprobs=array(shape(**_TOKEN)))), refusal=NULL)
_TEXT_LOGPROBS = shape(
    tokens=array(TEXT),
    token_logprobs=array(either(NUMBER, NULL)),
    top_logprobs=array(either(mapping(NUMBER), NULL)),
    text_offset=array(INTEGER),
)
_CALL = shape(id=TEXT, type=word("function"), function=shape(name=TEXT, arguments=TEXT))
_CALL_DELTA = shape(
    {"id": TEXT, "type": word("function")}, index=INTEGER, function=shape({"name": TEXT}, arguments=TEXT)
)
_MESSAGE = shape(
    {"reasoning_content": TEXT, "tool_calls": array(_CALL)},
    role=word("assistant"),
    content=either(TEXT, NULL),
    refusal=NULL,
)
_DELTA = shape(
    {"role": word("assistant"), "content": TEXT, "reasoning_content": TEXT, "tool_calls": array(_CALL_DELTA)}
)


def _choices(kind: str, logprobs: Json, **text: Json) -> Json:
    reason = either(word("stop", "length", "tool_calls"), NULL)
    choice = shape(_VERDICTS, index=INTEGER, logprobs=either(logprobs, NULL), finish_reason=reason, **text)
    return shape(
        {"usage": either(USAGE, NULL), "timings": _TIMINGS, **_VERDICTS},
        id=TEXT,
        object=word(kind),
        created=INTEGER,
        model=TEXT,
        system_fingerprint=TEXT,
        choices=array(choice),
    )


CHAT = _choices("chat.completion", _CHAT_LOGPROBS, message=_MESSAGE)
CHAT_CHUNK = _choices("chat.completion.chunk", _CHAT_LOGPROBS, delta=_DELTA)
COMPLETION = _choices("text_completion", _TEXT_LOGPROBS, text=TEXT)

_STATUS = word("in_progress", "completed", "incomplete")
_PART = shape({"annotations": array({})}, type=word("output_text", "reasoning_text"), text=TEXT)
_ITEM = either(
    shape(type=word("message"), id=TEXT, status=_STATUS, role=word("assistant"), content=array(_PART)),
    shape(type=word("reasoning"), id=TEXT, status=_STATUS, summary=array({}), content=array(_PART)),
    shape(type=word("function_call"), id=TEXT, status=_STATUS, call_id=TEXT, name=TEXT, arguments=TEXT),
)
RESPONSE = shape(
    {
        "incomplete_details": either(shape(reason=word("max_output_tokens")), NULL),
        "usage": shape(
            input_tokens=INTEGER,
            input_tokens_details=mapping(INTEGER),
            output_tokens=INTEGER,
            output_tokens_details=mapping(INTEGER),
            total_tokens=INTEGER,
        ),
        "timings": _TIMINGS,
        **_VERDICTS,
    },
    id=TEXT,
    object=word("response"),
    created_at=INTEGER,
    model=TEXT,
    status=_STATUS,
    output=array(_ITEM),
    error=NULL,
    instructions=either(TEXT, NULL),
    previous_response_id=either(TEXT, NULL),
    max_output_tokens=either(INTEGER, NULL),
    metadata=either(mapping(TEXT), NULL),
    tools=array(mapping({})),
    tool_choice=either(TEXT, mapping(TEXT)),
    parallel_tool_calls=BOOLEAN,
)
RESPONSE_EVENT = shape(
    {
        "response": RESPONSE,
        "item": _ITEM,
        "part": _PART,
        "logprobs": array({}),
        "error": ERROR["properties"]["error"],
    }
    | dict.fromkeys(["output_index", "content_index"], INTEGER)
    | dict.fromkeys(["item_id", "delta", "text", "name", "arguments", "message"], TEXT)
    | dict.fromkeys(["param", "code"], either(TEXT, NULL)),
    type=TEXT,
    sequence_number=INTEGER,
)

EMBEDDINGS = shape(
    object=word("list"),
    model=TEXT,
    data=array(shape(object=word("embedding"), index=INTEGER, embedding=either(array(NUMBER), TEXT))),
    usage=shape(prompt_tokens=INTEGER, total_tokens=INTEGER),
)
SESSION = shape(
    id=TEXT,
    object=word("session"),
    created_at=INTEGER,
    saved_at=either(INTEGER, NULL),
    unsaved_changes=BOOLEAN,
    messages=array(mapping({})),
    tokens=INTEGER,
)
DELETED = shape(id=TEXT, object=word("session.deleted", "response.deleted", "file"), deleted=BOOLEAN)
FILE = shape(
    id=TEXT,
    object=word("file"),
    bytes=INTEGER,
    created_at=INTEGER,
    filename=TEXT,
    purpose=word("batch", "batch_output"),
    status=word("processed"),
)
BATCH = shape(
    {
        "output_file_id": TEXT,
        "error_file_id": TEXT,
        "errors": shape(object=word("list"), data=array(shape(code=TEXT, message=TEXT))),
    }
    | {f"{status}_at": INTEGER for status in STATUSES},
    id=TEXT,
    object=word("batch"),
    status=word(*STATUSES),
    created_at=INTEGER,
    model=TEXT,
    endpoint=TEXT,
    input_file_id=TEXT,
    completion_window=TEXT,
    metadata=either(mapping(TEXT), NULL),
    request_counts=shape(total=INTEGER, completed=INTEGER, failed=INTEGER),
)
FILES, BATCHES = (
    shape(
        object=word("list"),
        data=array(each),
        first_id=either(TEXT, NULL),
        last_id=either(TEXT, NULL),
        has_more=BOOLEAN,
    )
    for each in (FILE, BATCH)
)
WARMED = shape(object=word("warm"), model=TEXT, usage=USAGE)
FORGOTTEN = shape(object=word("forget"), erased=mapping(INTEGER))
MODEL = shape(id=TEXT, object=word("model"), created=INTEGER, owned_by=TEXT, max_model_len=INTEGER)
MODELS = shape(object=word("list"), data=array(MODEL))
ACCOUNTS = shape(
    object=word("usage"), tenants=mapping(shape(**{each.name: INTEGER for each in fields(Account)}))
)
_WORK = _of(Work)
ACTIVITY = shape(
    object=word("activity"),
    model=TEXT,
    requests=INTEGER,
    saved_seconds=NUMBER,
    total=_WORK,
    latest=array(_WORK),
    caches=either(mapping(INTEGER), NULL),
)
TOKENS = shape(tokens=array(INTEGER), count=INTEGER, max_model_len=INTEGER)
DETOKENIZED = shape(prompt=TEXT, content=TEXT)
TOKENIZER = shape(
    **dict.fromkeys(["bos_token", "eos_token", "pad_token", "chat_template"], either(TEXT, NULL))
)
HEALTH = shape(status=word("ok"))
