"""Answers texts by one fit: with what was taught, a stored answer, the read-out and the prompted model."""

import json
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from reame.answer import Answer, FieldAnswer
from reame.counters.activity import RequestCost
from reame.counters.savings import Savings
from reame.errors import RequestError
from reame.generation import Generation
from reame.memory.text.replies import StoredReply
from reame.memory.tiers import CacheAccess
from reame.reply import Reply, Timings, Usage
from reame.request.options import Options
from reame.runtime.states import States
from reame.tasks import readouts
from reame.tasks.cancellation import Cancellation
from reame.tasks.example_states import prefix_of
from reame.tasks.examples import example_id
from reame.tasks.fitting import Fit
from reame.tasks.learner import Learner
from reame.tasks.readouts import Example, Field, Kind

# A read-out is cheaper for several rows at once. Long texts go on sooner, so that answers keep coming.
_ROWS_AT_ONCE = 32
_TOKENS_AT_ONCE = 1024
_PROMPTS_AHEAD = 16
_PASSED_ON = {"service_tier", "cache_prompt", "store", "cache_salt"}


@dataclass(eq=False)
class _Row:
    text: str
    fields: dict[str, FieldAnswer] = field(default_factory=dict)
    states: States | None = None
    generation: Generation | None = None
    replayed: StoredReply | None = None
    seconds: float = 0
    """Its share of the time that reading took."""


class Answering:
    """One caller's work on one fit."""

    def __init__(
        self, learner: Learner, fit: Fit, access: CacheAccess, options: Options, stop: Cancellation
    ) -> None:
        self._learner = learner
        self._runtime = learner.runtime
        self._fit = fit
        self._access = access
        self._options = options
        self._stop = stop
        # An encoder answers about as fast as a stored answer is written.
        self._replays = learner.runtime.replays and options.cache_prompt and learner.runtime.reader.causal

    def replies(self, texts: Sequence[str]) -> Iterator[Reply]:
        rows = {text: self._known(text) for text in dict.fromkeys(texts)}
        finished, replies = self._prompt(self._read([*rows.values()])), dict[str, Reply]()
        for text in texts:
            if text not in replies:
                replies[text] = self._conclude(*next(finished))
            yield replies[text]

    def _known(self, text: str) -> _Row:
        row, fit = _Row(text), self._fit
        if self._replays and (stored := self._runtime.memory.stored_reply(self._key(text))):
            fields = {name: _restored(each) for name, each in stored.extras["fields"].items()}
            return _Row(text, fields, replayed=stored)
        for name, report in fit.report.fields.items():
            if report.problem:
                row.fields[name] = _unanswered(report.problem)
        if example := fit.snapshot.by_id.get(example_id(text)):
            for name, value in example.values.items():
                known = fit.fields.get(name) or Field(name, Kind.GENERATED)
                if Example(text, example.values).weight(known):
                    row.fields[name] = _taught(known, value, text, by_teacher=name in example.by_teacher)
        return row

    def _read(self, rows: Sequence[_Row]) -> Iterator[_Row]:
        fit, reader, cache = self._fit, self._runtime.reader, self._learner.cache
        unread = {row for row in rows if any(name not in row.fields for name in fit.read)}
        if not (fit.readout and unread):
            yield from rows
            return
        stream = reader.read(
            (fit.readout.passage(row.text) for row in rows if row in unread),
            replace(fit.readout.reading, prefix=prefix_of(fit.snapshot.definition, reader)),
            tenant=cache.tenant,
            tags=cache.own_tags,
            tier=self._options.service_tier,
        )
        with self._stop.stopping(stream.close):
            waiting, tokens, began = list[_Row](), 0, time.monotonic()
            for row in rows:
                waiting.append(row)
                if row in unread:
                    row.states = next(stream)
                    tokens += row.states.length
                if row is rows[-1] or len(waiting) == _ROWS_AT_ONCE or tokens >= _TOKENS_AT_ONCE:
                    self._read_out(fit.readout, waiting, time.monotonic() - began)
                    yield from waiting
                    waiting, tokens, began = [], 0, time.monotonic()

    def _read_out(self, readout: readouts.Readout, rows: Sequence[_Row], seconds: float) -> None:
        read, fit = {row: row.states for row in rows if row.states}, self._fit
        precision = fit.snapshot.definition.precision
        predictions = readout.answer([row.text for row in read], [*read.values()], precision)
        for row, prediction in zip(read, predictions, strict=True):
            row.seconds = seconds / len(read)
            for name in fit.read:
                guess, source = prediction.fields[name], fit.report.fields[name].source
                found = FieldAnswer(
                    value=guess.value,
                    confidence=float(guess.confidence),
                    source=source,
                    span=guess.span,
                    sure=bool(guess.sure) and source == "learned",
                )
                row.fields.setdefault(name, found)

    def _prompt(self, rows: Iterator[_Row]) -> Iterator[tuple[_Row, Reply | None]]:
        if not (prompter := self._fit.prompter):
            yield from ((row, None) for row in rows)
            return
        options, ahead = self._options.model_dump(include=_PASSED_ON), deque[_Row]()
        with ExitStack() as stack:
            for row in rows:
                if any(each.name not in row.fields for each in prompter.fields):
                    try:
                        row.generation = prompter.start(row.text, options, self._access)
                        stack.enter_context(self._stop.stopping(row.generation.cancel))
                    except RequestError as error:
                        row.fields = {
                            each.name: _unanswered(str(error)) for each in prompter.fields
                        } | row.fields
                ahead.append(row)
                if len(ahead) == _PROMPTS_AHEAD:
                    yield self._await_model(ahead.popleft())
            yield from map(self._await_model, ahead)

    def _await_model(self, row: _Row) -> tuple[_Row, Reply | None]:
        if not (row.generation and (prompter := self._fit.prompter)):
            return row, None
        reply = row.generation.result()
        self._stop.check()
        said = prompter.form.read(reply)
        for each in prompter.fields:
            found = _unanswered(f"The model ran out of tokens before it had written {each.name!r}.")
            if each.name in said:
                value, confidence = said[each.name]
                span = _span(each, value, row.text)
                found = FieldAnswer(value=value, confidence=confidence, source="model", span=span, sure=False)
            row.fields.setdefault(each.name, found)
        return row, reply

    def _conclude(self, row: _Row, prompted: Reply | None) -> Reply:
        fit, runtime = self._fit, self._runtime
        fields = {name: row.fields[name] for name in fit.report.fields}
        answer = Answer(fields=fields, version=fit.snapshot.version, text=_text(fit, fields))
        computed, cached = (row.states.computed, row.states.cached) if row.states else (0, 0)
        reply = _reply(answer, computed, cached, row.seconds, prompted, replayed=row.replayed is not None)
        seconds = reply.timings.seconds
        if any(each.source in ("learned", "model") for each in fields.values()):
            self._learner.history.count(fit.snapshot, answer.sure)
        if not prompted:  # Or it has been counted as that request.
            saved = row.replayed.seconds if row.replayed else 0
            savings = Savings(requests=1, replays=bool(row.replayed), replayed_seconds=saved)
            cost = RequestCost(seconds=seconds, computed=computed, restored=cached)
            runtime.counters.add_request(self._options.tenant, cost, savings)
            runtime.counters.add(replays=savings.replays)
        if self._replays and (row.states or prompted) and not any(each.problem for each in fields.values()):
            extras = {"fields": {name: asdict(each) for name, each in fields.items()}}
            stored = StoredReply(text="", tokens=[], finish_reason="stop", seconds=seconds, extras=extras)
            key, origin = self._key(row.text), self._access.origin
            runtime.memory.tiers.remember(self._access, lambda tier: tier.replies.put(key, stored, origin))
        row.states = None
        return reply

    def _key(self, text: str) -> bytes:
        version = f"{readouts.VERSION} {self._fit.snapshot.version}"
        return self._learner.cache.key("answer", version, self._options.cache_salt, text)


def cancelled_reply() -> Reply:
    nothing = _reply(Answer(fields={}, version="", text=""), 0, 0, 0, None, replayed=False)
    return replace(nothing, finish_reason="cancelled", answer=None)


def _taught(field: Field, value: Any, text: str, *, by_teacher: bool) -> FieldAnswer:
    """Nobody has measured how often a teacher is right, so its values have no confidence."""
    return FieldAnswer(
        value=value,
        confidence=None if by_teacher else 1.0,
        source="teacher" if by_teacher else "given",
        span=_span(field, value, text),
        sure=True,
    )


def _unanswered(problem: str) -> FieldAnswer:
    return FieldAnswer(value=None, confidence=0.0, source="model", span=None, sure=False, problem=problem)


def _restored(stored: dict[str, Any]) -> FieldAnswer:
    """JSON has made lists of the spans."""
    if span := stored["span"]:
        span = [*map(tuple, span)] if isinstance(span[0], list) else tuple(span)
    return FieldAnswer(**stored | {"span": span})


def _span(field: Field, value: Any, text: str) -> Any:
    spelt = [str(item) for item in field.items(value)] if field.is_copied else []
    if not spelt or not all(item in text for item in spelt):
        return None
    spans = [(start := text.index(item), start + len(item)) for item in spelt]
    return spans if field.is_plural else spans[0]


def _text(fit: Fit, fields: dict[str, FieldAnswer]) -> str:
    values = {name: each.value for name, each in fields.items()}
    if [each.kind for each in fit.report.fields.values()] != [Kind.LABEL.value]:
        return json.dumps(values, ensure_ascii=False)
    [label] = values.values()
    return label if isinstance(label, str) else json.dumps(label)


def _reply(
    answer: Answer, computed: int, cached: int, seconds: float, prompted: Reply | None, *, replayed: bool
) -> Reply:
    generated = prompted.usage.completion_tokens if prompted else 0
    cached += prompted.usage.cached_tokens if prompted else 0
    computed += prompted.usage.prompt_tokens - prompted.usage.cached_tokens if prompted else 0
    timings = Timings(
        cache_n=cached,
        prompt_n=computed,
        prompt_ms=1000 * seconds + (prompted.timings.prompt_ms if prompted else 0),
        predicted_n=generated,
        predicted_ms=prompted.timings.predicted_ms if prompted else 0,
        draft_n=prompted.timings.draft_n if prompted else 0,
        draft_n_accepted=prompted.timings.draft_n_accepted if prompted else 0,
        replayed=replayed,
    )
    usage = Usage(prompt_tokens=computed + cached, completion_tokens=generated, cached_tokens=cached)
    return Reply(
        text=answer.text, tokens=(), finish_reason="stop", usage=usage, timings=timings, answer=answer
    )
