"""Answers a document that is longer than the context from its most relevant passages.

Only the engine knows a prompt's length in tokens, and it may be on another machine. So the whole document is
asked first, and the refusal says how much must go.
"""

import json
import re
from dataclasses import replace

from reame.batch.job import Job
from reame.batch.plan import JobPlan, RowRequest
from reame.batch.work import Answer, Request, Worker
from reame.files.passages import LEAST_CHARACTERS, described, most_relevant
from reame.request.overflow import Overflow

_COLUMN = "answered_from"
_KEYWORDS = re.compile(
    r'"(type|properties|required|additionalProperties|json_schema|schema|string|number|object)"'
)


def shorten_overlong(plan: JobPlan, job: Job, worker: Worker) -> int:
    """Gives each document that did not fit a shorter request, and counts them."""
    if not plan.holds_documents:
        return 0
    count = 0
    for row, answer in job.outcomes():
        if row.key and answer and row.entry.text:
            request = plan.request(row.key)
            overflow = _overflow(request, answer, worker)
            if overflow and (shorter := _shortened(row.entry, request, overflow)):
                plan.replace(row.number, shorter)
                count += 1
    return count


def _overflow(request: Request, answer: Answer, worker: Worker) -> Overflow | None:
    """A prompt that only just fits is too long as well, if its answer is cut short for it."""
    if answer.error:
        return Overflow.read(answer.error)
    if answer.body["choices"][0]["finish_reason"] != "length":
        return None
    overflow = Overflow(answer.body["usage"].get("prompt_tokens", 0), worker.context)
    room = overflow.answer_room(request.body.get("max_tokens"))
    return overflow if overflow.tokens + room > overflow.context else None


def _shortened(entry: RowRequest, request: Request, overflow: Overflow) -> RowRequest | None:
    *opening, last = request.body["messages"]
    shown = entry.excerpt or entry.text
    shaping = json.dumps(
        [request.body.get(name) for name in ("labels", "response_format")], ensure_ascii=False
    )
    question = "\n".join(
        [*(each["content"] for each in opening), last["content"].replace(shown, ""), shaping]
    )
    room = len(shown) - overflow.excess(len(shown) + len(question), request.body.get("max_tokens"))
    if room < LEAST_CHARACTERS or shown not in last["content"]:
        return None
    excerpt = most_relevant(entry.text, _KEYWORDS.sub("", question), room)
    messages = [*opening, last | {"content": last["content"].replace(shown, excerpt)}]
    return replace(
        entry,
        request=Request(request.url, request.body | {"messages": messages}),
        fields=entry.fields | {_COLUMN: described(excerpt, entry.text)},
        excerpt=excerpt,
        doubt=entry.doubt or "It is longer than the context, and was read in part.",
    )
