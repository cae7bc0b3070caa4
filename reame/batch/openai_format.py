"""OpenAI's batch files, whose lines are whole requests and whole responses."""

import json
from collections.abc import Collection, Iterable, Iterator

from reame.batch.guesses import take_out_guesses
from reame.batch.job import Job
from reame.batch.plan import JobPlan, Planned, RowRequest
from reame.batch.scratch import scratch
from reame.batch.work import Answer, Request
from reame.errors import RequestError
from reame.files.rows import Json, Row
from reame.memory.ownership import digest
from reame.protocol.endpoints import EMBEDDINGS, RESPONSES
from reame.protocol.requests import Defaults


def is_request(row: Row) -> bool:
    return "custom_id" in row.fields and "body" in row.fields


def entries(rows: Iterable[Row], defaults: Json, endpoints: Collection[str]) -> Iterator[RowRequest]:
    """`defaults` has the fields of a chat, for the requests that do not choose their own."""
    with scratch("CREATE TABLE ids (id TEXT PRIMARY KEY)") as seen:
        for row in rows:
            own = {"custom_id": row.fields.get("custom_id")}
            is_new = seen.execute("INSERT OR IGNORE INTO ids VALUES (?)", [json.dumps(own)]).rowcount
            try:
                request = _request(row, defaults, endpoints)
                if not is_new:
                    raise RequestError("An earlier line has the same custom_id.")
            except RequestError as error:
                yield RowRequest(own, error=str(error))
            else:
                yield RowRequest(own, request)


def users(rows: Iterable[Row]) -> set[str]:
    """The source tags of a file's lines, also of those that will be refused."""
    bodies = (row.fields.get("body") for row in rows)
    tags = (
        body.get(name) for body in bodies if isinstance(body, dict) for name in ("user", "safety_identifier")
    )
    return {tag for tag in tags if isinstance(tag, str)}


def responses(plan: JobPlan, job: Job, defaults: Defaults) -> Iterator[tuple[Planned, Json, bool]]:
    """Each row, its line of the output, and whether that has guesses."""
    for row, answer in job.outcomes():
        guessed = False
        if row.key and answer and not answer.error:
            guessed = take_out_guesses(plan.request(row.key), answer.body, defaults)
        yield row, _response(row, answer), guessed


def _response(row: Planned, answer: Answer | None) -> Json:
    """A row that has a request and no answer was cancelled."""
    name = digest(str(row.number), row.key or b"")[:16].hex()
    line: Json = {"id": f"batch_req_{name}", **row.entry.fields, "response": None, "error": None}
    if answer:
        line["response"] = {"status_code": answer.status, "request_id": f"req_{name}", "body": answer.body}
        if answer.error:
            line["error"] = {"code": answer.body["error"].get("code"), "message": answer.error}
    elif row.entry.error:
        line["error"] = {"code": "invalid_request", "message": row.entry.error}
    else:
        line["error"] = {"code": "batch_cancelled", "message": "The batch was cancelled before this request."}
    return line


def _request(row: Row, defaults: Json, endpoints: Collection[str]) -> Request:
    url, body = row.fields.get("url"), row.fields.get("body")
    if row.error:
        raise RequestError(row.error)
    if not isinstance(row.fields.get("custom_id"), str):
        raise RequestError("The line needs a custom_id, which is a string.")
    if str(row.fields.get("method", "POST")).upper() != "POST":
        raise RequestError("The method must be POST.")
    if not isinstance(url, str) or url not in endpoints:
        raise RequestError(f"The url must be {' or '.join(endpoints)}.")
    if not isinstance(body, dict):
        raise RequestError("The line needs a body, which is a JSON object.")
    given = {name: value for name, value in body.items() if value is not None}
    if given.get("stream") or "session" in given:
        raise RequestError("A batch runs in any order and at any time, so it has no stream and no session.")
    return Request(url, _usual(url, defaults, given) | given)


def _usual(url: str, defaults: Json, given: Json) -> Json:
    usual = {name: value for name, value in defaults.items() if url != EMBEDDINGS or name == "user"}
    if "labels" in given:
        usual.pop("conclave", None)
    if "max_completion_tokens" in given:
        usual.pop("max_tokens", None)
    if url == RESPONSES:
        usual["store"] = False  # Or a batch would push out the responses that clients mean to go on from.
        if "max_tokens" in usual:
            usual["max_output_tokens"] = usual.pop("max_tokens")
    return usual
