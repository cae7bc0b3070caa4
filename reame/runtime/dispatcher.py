"""Turns a caller's prompt and options into submissions, or refuses them."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

from reame import _native
from reame.decide import conclave, confidence
from reame.decide.checking.shapes import Shape
from reame.errors import RequestError
from reame.generation import Generation
from reame.memory.kv.preload import Outdated
from reame.memory.memory import Memory
from reame.memory.ownership import PUBLIC_TENANT, Origin, hash_tags
from reame.memory.tiers import CacheAccess
from reame.reply import Reply
from reame.request.constraints import Constraints
from reame.request.length_limit import LengthLimit
from reame.request.messages import Conversation
from reame.request.options import Options, check_choices
from reame.request.prompts import Encoded, Encoder, ReadPrompt
from reame.runtime.classifier import Classifier
from reame.runtime.runner import Runner
from reame.runtime.submission import Group, Submission

# The options that decide where a prompt is stored, and what its tokens are.
_WARMING = {
    *("user", "cache_salt", "tenant"),
    *("system", "schema", "tools", "tool_choice", "thinking", "chat_template_kwargs"),
    *("labels", "label_template"),
}
# Far more than text has on average, so that a prompt that fits is hardly ever tokenised twice.
_CHARACTERS_A_TOKEN = 16
# Up to here, a prompt that cannot fit is still counted exactly, which takes about a second.
_COUNTED_CHARACTERS = 2_000_000
# Not minus infinity, so that a schema which leaves no other token can still be met.
_SUPPRESSING_BIAS = -1e9


@dataclass(frozen=True)
class Turn:
    """A request's prompt after the history of its session, which it holds until `end` is called."""

    encoded: Encoded
    access: CacheAccess
    end: Callable[[Reply | None], None]


BeginTurn = Callable[[str, ReadPrompt, Origin, Options], AbstractContextManager[Turn]]


class Dispatcher:
    def __init__(
        self,
        encoder: Encoder,
        constraints: Constraints,
        memory: Memory,
        runner: Runner,
        piece: Callable[[int], bytes],
        context: int,
        trained_context: int | None,
    ) -> None:
        self._encoder = encoder
        self._constraints = constraints
        self._memory = memory
        self._runner = runner
        self._assess = partial(confidence.confidences, piece=piece)
        self._limit = LengthLimit(context, trained_context)
        self._classifier = Classifier(encoder, runner, memory.tiers, self._limit)
        memory.eraser.listeners.append(lambda _: self._classifier.forget())
        self._context = context
        self._suppressed = dict.fromkeys(encoder.tokenizer.suppressed(), _SUPPRESSING_BIAS)

    def generate(
        self,
        prompt: ReadPrompt,
        given: Mapping[str, object],
        begin_turn: BeginTurn,
        *,
        stream: bool,
        count: int = 1,
    ) -> list[Generation]:
        """Starts `count` answers, or none."""
        options = Options.parse(given)
        check_choices(count, options)
        self._refuse_flood(prompt, options)
        self._encoder.check_tokens(list(options.logit_bias), "logit_bias")
        self._memory.obey_erasures()
        origin = self._origin(options)
        if options.session is not None:
            with begin_turn(options.session, prompt, origin, options) as turn:
                submission = self._submission(prompt, turn.encoded, options, turn.access)
                return self._start(prompt, [replace(submission, stream=stream, on_end=turn.end)])

        first = self._submission(prompt, self._encoder.encode(prompt, options), options, CacheAccess(origin))
        first = replace(first, stream=stream, group=Group(len(first.prompt.tokens)) if count > 1 else None)
        choices = [
            replace(first, options=options.for_choice(index), access=first.access and CacheAccess(origin))
            for index in range(count)
        ]
        return self._start(prompt, choices)

    def generate_within(
        self, outer: CacheAccess, prompt: Conversation, given: Mapping[str, object]
    ) -> Generation:
        """Starts an answer as a part of larger work, whose tenant, tags and erasure it shares."""
        options = Options.parse({**given, "tenant": outer.origin.tenant})
        self._refuse_flood(prompt, options)
        access = CacheAccess(
            replace(self._origin(options), tags=outer.origin.tags), within=outer, is_row=outer.is_row
        )
        submission = self._submission(prompt, self._encoder.encode(prompt, options), options, access)
        return self._start(prompt, [submission])[0]

    def warm(self, prompt: ReadPrompt, given: Mapping[str, object], *, public: bool) -> Generation:
        options = Options.parse(given)
        if idle := sorted(
            name for name, value in given.items() if value is not None and name not in _WARMING
        ):
            raise RequestError(f"Invalid {idle[0]}: it has no bearing on warming.", idle[0])
        if public and options.cache_salt:
            raise RequestError("A public prefix is everyone's, and so takes no cache_salt.", "cache_salt")
        self._refuse_flood(prompt, options)
        self._memory.obey_erasures()
        access = CacheAccess(self._origin(options, PUBLIC_TENANT if public else None), deliberate=True)
        submission = self._submission(prompt, self._encoder.encode_prefix(prompt, options), options, access)
        return self._runner.submit(replace(submission, max_tokens=0, idle=True))

    def recompute(self, outdated: Outdated) -> None:
        if len(outdated.tokens) < self._context:
            access = CacheAccess(outdated.origin, is_prefix=True)
            prompt = Encoded(outdated.tokens)
            self._runner.submit(
                Submission(prompt=prompt, options=Options(), max_tokens=0, access=access, idle=True)
            )

    def _origin(self, options: Options, tenant: str | None = None) -> Origin:
        tags = hash_tags(options.user)
        return self._memory.identity.origin(tenant or options.tenant, options.cache_salt, tags)

    def _submission(
        self, prompt: ReadPrompt, encoded: Encoded, options: Options, access: CacheAccess
    ) -> Submission:
        length = len(encoded.tokens)
        self._limit.check(prompt, length)
        room = self._context - length
        scored = options.logprobs is not None or options.prompt_logprobs
        return Submission(
            prompt=encoded,
            options=options,
            max_tokens=room if options.max_tokens is None else min(options.max_tokens, room),
            access=access if options.cache_prompt else None,
            prediction=self._draft_of(options.prediction),
            scoring=_native.Scoring(likeliest=options.logprobs or 0) if scored else None,
            scored_from=1 if options.prompt_logprobs else length,
        )

    def _draft_of(self, prediction: str) -> list[int]:
        """No more of it is tokenised than an answer could reach."""
        start = prediction[: _CHARACTERS_A_TOKEN * self._context]
        return self._encoder.tokenizer.encode(start, begins=False)[: self._context]

    def _start(self, prompt: ReadPrompt, choices: Sequence[Submission]) -> list[Generation]:
        options = choices[0].options
        if options.labels:
            return [self._classifier.submit(prompt, each, self._origin(options).root) for each in choices]
        return self._runner.submit_together([self._choice(prompt, each) for each in choices])

    def _choice(self, prompt: ReadPrompt, submission: Submission) -> Submission:
        """One answer, which may take several sequences."""
        options = submission.options
        if options.conclave == 1:
            return self._sequence(submission, options)
        group = submission.group or Group(len(submission.prompt.tokens))
        member = replace(submission, stream=False, group=group)
        members = [self._sequence(member, each) for each in conclave.candidates(options)]
        question = prompt.messages[-1].content if isinstance(prompt, Conversation) else prompt
        decision = conclave.Conclave(options, question if isinstance(question, str) else "")
        return replace(submission, members=members, decision=decision)

    def _sequence(self, submission: Submission, options: Options) -> Submission:
        constraint = self._constraints.start(options, submission.prompt, self._origin(options).root)
        if options.json_schema is not None:
            scoring = _native.Scoring(likeliest=max(options.logprobs or 0, confidence.RIVALS))
            assess = partial(self._assess, fields=Shape.of(json.loads(options.json_schema)).field_names)
            submission = replace(submission, scoring=scoring, assess=assess)
        if self._suppressed:
            options = options.model_copy(update={"logit_bias": options.logit_bias | self._suppressed})
        return replace(submission, options=options, constraint=constraint)

    def _refuse_flood(self, prompt: ReadPrompt, options: Options) -> None:
        """Megabytes take many seconds to tokenise, when their start already shows that they cannot fit."""
        if isinstance(prompt, Conversation):  # A template may leave out some of what the model said.
            text = "".join(message.content for message in prompt.messages if message.role != "assistant")
        else:
            text = prompt + options.suffix if isinstance(prompt, str) else ""
        size = _CHARACTERS_A_TOKEN * self._context
        while max(size, _COUNTED_CHARACTERS) < len(text):
            if (length := len(self._encoder.tokenizer.encode(text[:size], begins=False))) > 2 * self._context:
                raise self._limit.too_long(prompt, length * len(text) // size, is_estimate=True)
            size *= 2
