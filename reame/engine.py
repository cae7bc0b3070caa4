"""The Python API. The command line and the server go through it too."""

import asyncio
import os
import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from typing_extensions import Unpack

from reame.config import Settings, load_settings
from reame.counters.activity import Activity
from reame.counters.stats import Stats
from reame.errors import GenerationError, RequestError
from reame.generation import Generation
from reame.host.cores import confined_to
from reame.memory.ownership import DEFAULT_TENANT, digest
from reame.reply import Classification, Reply, Usage
from reame.request.keywords import Keywords, LabelKeywords
from reame.request.labels import Labels
from reame.request.messages import Conversation, MessageDict, read_messages
from reame.request.options import Options
from reame.request.prompts import Prompt, ReadPrompt, TokenIds, read_prompt, read_token_ids
from reame.runtime.drafting import OwnSources, wrap_sources
from reame.runtime.embedding import EmbeddingCall, EmbeddingKeywords, Embeddings
from reame.runtime.runtime import Runtime
from reame.runtime.vocabulary import Vocabulary
from reame.sessions.sessions import Sessions
from reame.startup.loading import LoadedModel, load_model
from reame.startup.planning import make_plan
from reame.tasks.tasks import Learners, Tasks

# `map` keeps this many requests queued for each that runs, so the batch stays full past a slow one.
_MAP_AHEAD = 4


class Engine:
    """One model, and all that it remembers. Any thread may call it, and calls at once share passes.

    `model` is a catalog name, a Hugging Face repository or the path of a GGUF. docs/configuration.md lists
    the `settings`, and docs/python-api.md the `options` of a request. docs/speculation.md explains
    `draft_sources`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        draft_sources: Sequence[object] = (),
        **settings: Any,
    ) -> None:
        loaded = load_settings({"model": model, **settings})
        own_sources = wrap_sources(draft_sources)
        self._load(loaded, own_sources)

    @classmethod
    def from_settings(cls, settings: Settings) -> "Engine":
        engine: Engine = cls.__new__(cls)
        engine._load(settings, ())
        return engine

    @classmethod
    def _around(
        cls, model: LoadedModel, settings: Settings, draft_sources: Sequence[object] = ()
    ) -> "Engine":
        engine: Engine = cls.__new__(cls)
        engine._start(model, settings, wrap_sources(draft_sources))
        return engine

    def _load(self, settings: Settings, own_sources: OwnSources) -> None:
        plan = make_plan(settings)
        with confined_to(plan.cores.cpus):
            self._start(load_model(plan), plan.settings, own_sources)

    def _start(self, model: LoadedModel, settings: Settings, own_sources: OwnSources) -> None:
        self.name = model.name
        self.fingerprint = f"fp_{digest(model.numerics)[:6].hex()}"
        """Changes whenever the same weights might give other last bits."""
        self.kv_type = settings.kv_cache_type
        self.parallel = settings.parallel
        """How many requests run at once."""
        runtime = Runtime(model, settings, own_sources)
        self._inside: Runtime | None = runtime
        self._sessions: Sessions | None = Sessions(runtime, settings)
        self._learners: Learners | None = Learners(runtime)
        self._close = weakref.finalize(self, runtime.close)  # Also at exit, so the cache is flushed.
        self.model_key = runtime.memory.identity.weights.hex()
        """Changes with the weights."""
        self.context_length = runtime.limits.sequence_tokens

    def chat(self, messages: Sequence[MessageDict], **options: Unpack[Keywords]) -> Reply:
        return _result(self._generate(read_messages(messages), options))

    def complete(self, prompt: str | TokenIds, **options: Unpack[Keywords]) -> Reply:
        """Continues text or token ids, with no chat template."""
        return _result(self._generate(_raw(prompt), options))

    def stream(self, prompt: Prompt, **options: Unpack[Keywords]) -> Generation:
        """Starts on messages or a raw prompt, and returns at once. Iterate for the text as it comes."""
        return self._generate(read_prompt(prompt), options, stream=True)

    def submit(self, prompt: Prompt, **options: Unpack[Keywords]) -> Generation:
        """As `stream`, but cheaper: the text comes in one piece at the end."""
        return self._generate(read_prompt(prompt), options)

    def choices(
        self, prompt: Prompt, n: int, *, stream: bool = False, **options: Unpack[Keywords]
    ) -> list[Generation]:
        """Starts `n` answers that share one prefill. The first is what `submit` would give."""
        return self._start_choices(read_prompt(prompt), options, stream, n)

    def classify(self, prompt: Prompt, labels: Labels, **options: Unpack[LabelKeywords]) -> Classification:
        """`labels` is a list, or a dict from each label to its description."""
        return _classification(_result(self.submit(prompt, labels=_some(labels), **options)))

    def map(self, prompts: Iterable[Prompt], **options: Unpack[Keywords]) -> Iterator[Reply]:
        """The replies to many prompts, in order, computed in shared batches."""
        ahead: deque[Generation] = deque()
        try:
            for prompt in prompts:
                ahead.append(self.submit(prompt, **options))
                if len(ahead) >= _MAP_AHEAD * self.parallel:
                    yield _result(ahead.popleft())
            while ahead:
                yield _result(ahead.popleft())
        finally:
            for generation in ahead:
                generation.cancel()

    def warm(self, prompt: Prompt, *, public: bool = False, **options: Unpack[Keywords]) -> Usage:
        """Computes and stores a prefix before anyone asks, whenever no request wants the model.

        A `public` one is stored once, and every tenant may use it.
        """
        return _result(self._warm(prompt, public, options)).usage

    def embed(self, texts: Sequence[str], **options: Unpack[EmbeddingKeywords]) -> Embeddings:
        """Needs an embedding model."""
        return self.prepare_embedding(texts, **options).result()

    def prepare_embedding(self, texts: Sequence[str], **options: Unpack[EmbeddingKeywords]) -> EmbeddingCall:
        """As `embed`, for a caller that may cancel it. Nothing is computed until its result is asked for."""
        return EmbeddingCall(self._runtime.embedder, texts, **options)

    def tokenize(self, prompt: Prompt, *, bos: bool = True) -> list[int]:
        """The tokens that the model would be given. Without `bos`, text is taken to follow other text."""
        read, runtime = read_prompt(prompt), self._runtime
        if not isinstance(read, str):
            runtime.require_generator()
            return runtime.encoder.encode(read, Options()).tokens
        if runtime.embeds:
            return runtime.embedder.tokenize(read, with_markers=bos)
        return runtime.encoder.tokenizer.encode(read, begins=bos)

    def detokenize(self, tokens: TokenIds) -> str:
        """Control tokens are spelt out."""
        encoder, ids = self._runtime.encoder, read_token_ids(tokens, "tokens")
        encoder.check_tokens(ids, "tokens")
        return encoder.tokenizer.decode(ids).decode(errors="replace")

    async def achat(self, messages: Sequence[MessageDict], **options: Unpack[Keywords]) -> Reply:
        return await _await_result(lambda: self._generate(read_messages(messages), options))

    async def acomplete(self, prompt: str | TokenIds, **options: Unpack[Keywords]) -> Reply:
        return await _await_result(lambda: self._generate(_raw(prompt), options))

    async def amap(self, prompts: Iterable[Prompt], **options: Unpack[Keywords]) -> AsyncIterator[Reply]:
        ahead: deque[asyncio.Task[Reply]] = deque()
        try:
            for prompt in prompts:
                ahead.append(asyncio.create_task(_await_result(partial(self.submit, prompt, **options))))
                if len(ahead) >= _MAP_AHEAD * self.parallel:
                    yield await ahead.popleft()
            while ahead:
                yield await ahead.popleft()
        finally:
            for task in ahead:
                task.cancel()
            await asyncio.gather(*ahead, return_exceptions=True)

    async def aclassify(
        self, prompt: Prompt, labels: Labels, **options: Unpack[LabelKeywords]
    ) -> Classification:
        return _classification(
            await _await_result(lambda: self.submit(prompt, labels=_some(labels), **options))
        )

    async def awarm(self, prompt: Prompt, *, public: bool = False, **options: Unpack[Keywords]) -> Usage:
        return (await _await_result(lambda: self._warm(prompt, public, options))).usage

    async def aembed(self, texts: Sequence[str], **options: Unpack[EmbeddingKeywords]) -> Embeddings:
        with self.prepare_embedding(texts, **options) as call:
            return await asyncio.to_thread(call.result)

    @property
    def sessions(self) -> Sessions:
        self._runtime.require_generator()
        assert self._sessions is not None
        return self._sessions

    @property
    def tasks(self) -> Tasks:
        """They learn from examples. docs/tasks.md explains them."""
        if (learners := self._learners) is None:
            raise GenerationError("The engine is closed.")
        return Tasks(learners, self)

    @property
    def vocabulary(self) -> Vocabulary:
        return self._runtime.vocabulary

    def forget(self, tag: str, *, tenant: str | None = None) -> dict[str, int]:
        """Erases all that requests with this `user` have left, here and in every process that shares
        REAME_HOME: for one tenant, or for all. Returns how many entries of each kind went from the disk."""
        return self._runtime.forget(tag, tenant)

    def stats(self) -> Stats:
        return self._runtime.stats()

    def activity(self, tenant: str = DEFAULT_TENANT) -> Activity:
        """What a tenant's latest requests took, and what reuse has saved it."""
        return self._runtime.counters.activity(tenant)

    def close(self) -> None:
        """Fails the requests that are left, writes out the cache and frees the model."""
        self._inside = self._sessions = self._learners = None
        self._close()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _runtime(self) -> Runtime:
        if (inside := self._inside) is None:
            raise GenerationError("The engine is closed.")
        return inside

    def _generate(
        self, prompt: ReadPrompt, options: Mapping[str, Any], *, stream: bool = False
    ) -> Generation:
        return self._start_choices(prompt, options, stream, 1)[0]

    def _start_choices(
        self, prompt: ReadPrompt, options: Mapping[str, Any], stream: bool, n: int
    ) -> list[Generation]:
        generations = self._runtime.dispatcher.generate(
            prompt, options, self.sessions.turn, stream=stream, count=n
        )
        return [generation.bound_to(self, options.get("schema")) for generation in generations]

    def _warm(self, prompt: Prompt, public: bool, options: Mapping[str, Any]) -> Generation:
        return self._runtime.dispatcher.warm(read_prompt(prompt), options, public=public)


def _raw(prompt: object) -> str | list[int]:
    if isinstance(read := read_prompt(prompt), Conversation):
        raise RequestError("A raw prompt is text or token ids. Messages go to chat().", "prompt")
    return read


def _some(labels: Labels) -> Labels:
    if labels is None or len(labels) == 0:
        raise RequestError("Invalid labels: there must be two or more.", "labels")
    return labels


def _classification(reply: Reply) -> Classification:
    assert reply.classification is not None
    return reply.classification


def _result(generation: Generation) -> Reply:
    with generation:  # Ctrl-C while waiting stops the request too.
        return generation.result()


async def _await_result(start: Callable[[], Generation]) -> Reply:
    """Starts a request on another thread, since tokenising blocks. It ends with the task that awaits it."""
    started: Future[Generation] = Future()

    def start_and_tell() -> Generation:
        started.set_result(start())
        return started.result()

    try:
        return await (await asyncio.to_thread(start_and_tell))
    finally:
        started.add_done_callback(lambda _: started.result().cancel())
