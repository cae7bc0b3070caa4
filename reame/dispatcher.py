"""Turns a caller's prompt and options into an order, or refuses them."""

from collections.abc import Mapping
from dataclasses import replace

from reame.constraints import Constraints
from reame.errors import RequestError
from reame.generation import Generation
from reame.jobs import Order
from reame.memory.memory import Memory
from reame.memory.origin import DEFAULT_TENANT, Origin, hash_tag
from reame.memory.preload import Outdated
from reame.memory.tiers import Visit
from reame.options import Options
from reame.prompts import Conversation, Encoded, Encoder, ReadPrompt
from reame.runner import Runner
from reame.sessions import Sessions


class Dispatcher:
    def __init__(
        self,
        encoder: Encoder,
        constraints: Constraints,
        memory: Memory,
        runner: Runner,
        sessions: Sessions,
        context: int,
    ) -> None:
        self._encoder = encoder
        self._constraints = constraints
        self._memory = memory
        self._runner = runner
        self._sessions = sessions
        self._context = context

    def generate(self, prompt: ReadPrompt, given: Mapping[str, object], *, stream: bool) -> Generation:
        options = Options.parse(given)
        self._encoder.check_tokens(list(options.logit_bias), "logit_bias")
        self._memory.obey_erasures()
        origin = self._origin(options)
        if options.session is None:
            order = self._order(prompt, self._encoder.encode(prompt), options, Visit(origin))
            return self._runner.submit(replace(order, stream=stream))

        with self._sessions._turn(options.session, prompt, origin) as turn:
            order = self._order(prompt, turn.encoded, options, turn.visit)
            return self._runner.submit(replace(order, stream=stream, on_end=turn.end))

    def warm(self, prompt: ReadPrompt, given: Mapping[str, object]) -> Generation:
        options = Options.parse(given)
        self._memory.obey_erasures()
        if isinstance(prompt, Conversation):  # Whatever is asked later follows the last message's text.
            end = (len(prompt.messages) - 1, len(prompt.messages[-1][1]))
            prompt = replace(prompt, breakpoints=[*prompt.breakpoints, end])
        visit = Visit(self._origin(options), deliberate=True)
        order = self._order(prompt, self._encoder.encode(prompt), options, visit)
        return self._runner.submit(replace(order, max_tokens=0, idle=True))

    def recompute(self, outdated: Outdated) -> None:
        if len(outdated.tokens) < self._context:
            visit = Visit(outdated.origin, seen_until=len(outdated.tokens))
            prompt = Encoded(outdated.tokens, [])
            self._runner.submit(Order(prompt=prompt, options=Options(), max_tokens=0, visit=visit, idle=True))

    def _origin(self, options: Options) -> Origin:
        tags = frozenset([hash_tag(options.user)] if options.user else [])
        return self._memory.identity.origin(DEFAULT_TENANT, options.cache_salt, tags)

    def _order(self, prompt: ReadPrompt, encoded: Encoded, options: Options, visit: Visit) -> Order:
        name = "messages" if isinstance(prompt, Conversation) else "prompt"
        length = len(encoded.tokens)
        if length == 0:
            raise RequestError("The prompt is empty.", name)
        if length >= self._context:
            raise RequestError(
                f"The prompt has {length} tokens, and the context holds {self._context} with the answer. "
                "Shorten it, or raise the context length.",
                name,
                "context_length_exceeded",
            )
        room = self._context - length
        return Order(
            prompt=encoded,
            options=options,
            max_tokens=min(options.max_tokens or room, room),
            visit=visit if options.cache_prompt else None,
            prediction=self._encoder.tokenizer.encode(options.prediction, begins=False)[: self._context],
            constraint=self._constraints.start(options, visit.origin.root),
        )
