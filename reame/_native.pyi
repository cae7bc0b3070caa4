"""The compiled engine. Private: the C++ headers under csrc/ document it."""

import enum
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

# csrc/model

class Model:
    def __init__(
        self,
        path: str,
        *,
        own_kernels: bool = True,
        use_mmap: bool = False,
        use_mlock: bool = False,
        huge_pages: bool = True,
        interleave: bool = False,
        mtp: bool = True,
    ) -> None: ...
    is_drafter: bool
    embeds: bool
    trained_context: int
    numerics: str

class Footprint:
    def __init__(self, path: str) -> None: ...
    weight_bytes: int
    bytes_read: int
    kv_values: int
    quantizes_kv: bool
    state_bytes: int
    vocabulary: int
    trained_context: int
    embeds: bool

class Embedder:
    def __init__(self, model: Model, *, most_tokens: int, threads: int) -> None: ...
    most_tokens: int
    def encode(self, text: str) -> list[int]: ...
    def embed(self, tokens: Sequence[int]) -> list[float]: ...

_Triple: TypeAlias = tuple[str, str, str]

class CannotThink(Exception): ...

class Chat:
    tokens: list[int]
    markers: list[int]
    stops: list[str]
    thinking_ends: list[str]
    call_grammar: str
    call_cues: list[str]
    call_lead: str
    has_parts: bool
    def read(self, answer: str, *, complete: bool) -> tuple[str, str, list[_Triple]]: ...

class Tokenizer:
    def __init__(self, model: Model) -> None: ...
    def encode(self, text: str, *, begins: bool = True) -> list[int]: ...
    def encode_gap(self, prefix: str, suffix: str) -> list[int]: ...
    def decode(self, tokens: Sequence[int]) -> bytes: ...
    def chat(
        self,
        messages: Sequence[tuple[str, str, str, str, str, Sequence[_Triple]]],
        *,
        tools: Sequence[_Triple] = (),
        may_call: bool = False,
        several_calls: bool = False,
        thinking: bool = False,
        constrained: bool = False,
        variables: Mapping[str, str] = ...,
    ) -> Chat: ...
    def knows_tools(self) -> bool: ...
    def description(self) -> dict[str, str]: ...

def quantizations() -> list[str]: ...
def quantize(source: str, target: str, name: str, threads: int) -> None: ...

class Kernels(enum.Enum):
    OWN = 0
    STOCK = 1
    REFERENCE = 2

_Array: TypeAlias = tuple[str, Sequence[int], bytes]

def instruction_set() -> str | None:
    """That of the kernels which run on this CPU, if any do."""

def probe_matmul(
    weights: _Array, activations: _Array, *, experts: _Array | None = None, kernels: Kernels, threads: int
) -> NDArray[np.float32]: ...
def probe_attention(
    *,
    queries: _Array,
    keys: _Array,
    values: _Array,
    mask: _Array | None,
    cell_lists: _Array | None,
    sinks: _Array | None,
    positions: Sequence[int],
    scale: float,
    max_bias: float,
    softcap: float,
    kernels: Kernels,
    threads: int,
) -> NDArray[np.float32]: ...
def time_matmul(
    weights: _Array, activations: _Array, *, kernels: Kernels, threads: int, runs: int
) -> float: ...
def time_attention(
    *,
    queries: _Array,
    keys: _Array,
    values: _Array,
    positions: Sequence[int],
    scale: float,
    kernels: Kernels,
    threads: int,
    runs: int,
) -> float: ...

class Limits:
    cells: int
    sequence_tokens: int
    batch_tokens: int
    batch_logits: int
    block_tokens: int
    rewinds: bool

class Backend:
    limits: Limits
    vocabulary_size: int
    def run(self, entries: Sequence[tuple[int, int, int, bool]]) -> list[NDArray[np.float32]]: ...
    def piece(self, token: int) -> bytes: ...
    def share(self, source: int, target: int, length: int) -> None: ...
    def truncate(self, slot: int, length: int) -> None: ...
    def save_cells(self, slot: int, begin: int, end: int, /) -> bytes: ...
    def restore_cells(self, slot: int, begin: int, end: int, saved: bytes, /) -> bool: ...
    def save_state(self, slot: int, /) -> bytes: ...
    def restore_state(self, slot: int, saved: bytes, /) -> bool: ...

class LlamaBackend(Backend):
    def __init__(
        self,
        model: Model,
        *,
        cells: int,
        parallel: int = 1,
        threads: int = 1,
        kv_type: str = "f16",
        drafter: Model | None = None,
    ) -> None: ...
    head: Head | None
    def set_threads(self, decode: int, prefill: int) -> None: ...

class Head(DraftSource):
    def probe_guess(
        self, tokens: Sequence[int], *, drafted: int, slot: int
    ) -> tuple[int, float, NDArray[np.float32]] | None: ...
    def probe_backlog(self, tokens: Sequence[int], *, drafted: int, slot: int) -> int: ...

def probe_llama_cpp_drafts(
    model: Model, drafter: Model | None, tokens: Sequence[int], *, prompt: int, length: int
) -> list[list[int]]: ...

class ScriptedBackend(Backend):
    def __init__(
        self,
        pieces: Sequence[bytes | str],
        *,
        controls: Sequence[int] = (),
        ends: Sequence[int] = (),
        script: Sequence[int] = (),
        memory: int = 0,
        cells: int = 1024,
        block_tokens: int = 8,
        rewinds: bool = True,
    ) -> None: ...
    passes: list[int]
    used_cells: int
    def fail_next_pass(self) -> None: ...

# csrc/prefix

def chain_hash(parent: bytes, tokens: Sequence[int]) -> bytes: ...
def chain_keys(root: bytes, tokens: Sequence[int], block_tokens: int) -> list[bytes]: ...
def common_prefix(a: Sequence[int], b: Sequence[int], /) -> int: ...
def vocabulary_key(backend: Backend, /) -> bytes: ...

class Blob:
    @staticmethod
    def from_planes(planes: bytes) -> Blob: ...
    def to_planes(self) -> bytes: ...
    def __len__(self) -> int: ...

class Match:
    length: int
    common: int

class Resident:
    def __init__(self, backend: Backend) -> None: ...
    used_cells: int
    unpinned_cells: int
    def find(self, root: bytes | None, tokens: Sequence[int], /) -> Match: ...
    def acquire(self, root: bytes | None, match: Match, /) -> int: ...
    def append(self, slot: int, tokens: Sequence[int], /) -> None: ...
    def truncate(self, slot: int, length: int, /) -> None: ...
    def release(self, slot: int, /) -> None: ...
    def make_room(self, cells: int, /) -> bool: ...

# csrc/draft

class Guess:
    token: int
    support: int
    share: float

class DraftSource:
    def guess(self, context: Sequence[int], drafted: int = 0, slot: int = -1) -> Guess | None: ...

class Spelling:
    def __init__(self, backend: Backend, /) -> None: ...

class LookupSource(DraftSource): ...

class WordSource(DraftSource):
    def __init__(self, spelling: Spelling, /) -> None: ...

class FormSource(DraftSource):
    def __init__(self, spelling: Spelling, /) -> None: ...

class RecordSource(DraftSource):
    def __init__(self, spelling: Spelling, /) -> None: ...

class PredictionSource(DraftSource):
    def __init__(self, prediction: Sequence[int], prompt_length: int) -> None: ...

class SiblingSource(DraftSource):
    def __init__(self, prompt_length: int) -> None: ...

class ArchiveSource(DraftSource):
    def __init__(self, token_budget: int) -> None: ...
    def add(self, context: Sequence[int], text: Sequence[int]) -> None: ...

class ModelSource(DraftSource):
    def __init__(self, backend: Backend, target: Backend) -> None: ...
    def forget(self) -> None: ...

class CallbackSource(DraftSource):
    def __init__(self, name: str, function: object) -> None: ...

class Controller:
    def __init__(
        self, widest: int, rewinds: bool = True, experience: Mapping[str, Sequence[float]] = ...
    ) -> None: ...
    def trim(self, chances: Sequence[Sequence[float]], room: int, depth: int = 0) -> list[int]: ...
    def observe(self, width: int, seconds: float, depth: int = 0) -> None: ...
    def experience(self) -> dict[str, list[float]]: ...

# csrc/sampling

class SamplingOptions:
    def __init__(
        self,
        *,
        temperature: float = 1,
        top_k: int = 0,
        top_p: float = 1,
        min_p: float = 0,
        presence_penalty: float = 0,
        frequency_penalty: float = 0,
        repeat_penalty: float = 1,
        logit_bias: Mapping[int, float] = ...,
        seed: int = 0,
        repeatable: bool = True,
    ) -> None: ...

class Constraint:
    def mask(self, logits: NDArray[np.float32]) -> None: ...
    def advance(self, token: int) -> bool: ...
    def rollback(self, count: int) -> None: ...
    def forced(self) -> list[int]: ...
    def finished(self) -> bool: ...

class Proposal:
    token: int

class Lexicon:
    def __init__(self, backend: Backend, tokenizer: Tokenizer | None) -> None: ...
    def showing(self, markers: Sequence[int]) -> Lexicon: ...
    @staticmethod
    def of_bytes() -> Lexicon: ...

class SchemaCompiler:
    def __init__(self, lexicon: Lexicon, library: str) -> None: ...

class Schema:
    def __init__(self, compiler: SchemaCompiler, text: str, kind: str = "json_schema") -> None: ...
    def start(self) -> Constraint: ...

class Grammar:
    def __init__(self, lexicon: Lexicon, text: str, tokenizer: Tokenizer | None) -> None: ...
    def start(self) -> Constraint: ...
    def start_after(self, lead: str) -> Constraint | None: ...

def start_on_cue(lexicon: Lexicon, cues: Sequence[str], grammar: Grammar) -> Constraint: ...
def start_after_cue(lexicon: Lexicon, cues: Sequence[str], constraint: Constraint) -> Constraint: ...

class Sampler:
    def __init__(self, options: SamplingOptions) -> None: ...
    def propose(self, logits: NDArray[np.float32], context: Sequence[int]) -> Proposal: ...
    def draw(
        self, logits: NDArray[np.float32], context: Sequence[int], proposal: Proposal | None = None
    ) -> int: ...

# csrc/engine

class BatchEntry:
    token: int
    position: int
    slot: int
    wants_logits: bool

class Batch:
    entries: list[BatchEntry]

class Demands:
    def __init__(self, lines: Sequence[tuple[Sequence[int], int, Sequence[int]]]) -> None: ...
    def assemble(self, prefill_tokens: int) -> Batch: ...

class Tier(enum.Enum):
    idle = 0
    flex = 1
    default = 2
    priority = 3

class Scoring:
    def __init__(self, *, likeliest: int = 0, watched: Sequence[int] = ()) -> None: ...

class Scores:
    tokens: list[int]
    logprobs: list[float]
    other_tokens: list[int]
    other_logprobs: list[float]

class Request:
    def __init__(
        self,
        *,
        id: int,
        prompt: Sequence[int],
        root: bytes | None,
        stored: bool = True,
        max_tokens: int,
        sampling: SamplingOptions,
        stops: Sequence[str] = (),
        shown: Sequence[int] = (),
        ignore_eos: bool = False,
        stream: bool = False,
        scoring: Scoring | None = None,
        scored_from: int = 0,
        tier: Tier = ...,
        tenant: str = "",
        group: int = 0,
        checkpoints: Sequence[int] = (),
        sources: Sequence[DraftSource] = (),
        constraint: Constraint | None = None,
    ) -> None: ...

class FinishReason(enum.Enum):
    stop = 0
    length = 1
    cancelled = 2
    error = 3

class DraftCount:
    drafted: int
    accepted: int

class Tally:
    cached: int
    computed: int
    drafts: dict[str, DraftCount]
    prompt_seconds: float
    generation_seconds: float

class Fetch:
    id: int
    tokens: list[int]
    resident: int

class Saved:
    id: int
    parent: bytes
    begin: int
    tokens: list[int]
    is_state: bool
    data: Blob

class Text:
    id: int
    scores: Scores
    data: bytes

class Finished:
    id: int
    reason: FinishReason
    scores: Scores
    tokens: list[int]
    tally: Tally
    error: str
    dead_end: bool
    data: bytes

class Load:
    running: int
    waiting: int
    cells_used: int
    cells_pinned: int
    preemptions: int
    drafted: int

class Engine:
    def __init__(
        self,
        backend: Backend,
        *,
        parallel: int,
        has_store: bool,
        experience: Mapping[str, Sequence[float]] = ...,
    ) -> None: ...
    def submit(self, request: Request) -> bool: ...
    def submit_together(self, requests: Sequence[Request]) -> bool: ...
    def cancel(self, id: int, after: int = 0) -> bool: ...
    def clear(self) -> bool: ...
    def supply(
        self,
        id: int,
        *,
        blocks: Sequence[tuple[int, int, Blob]],
        state: Blob | None,
        stored: int,
        common: int,
    ) -> bool: ...
    def events(self, *, wait: bool) -> list[Fetch | Saved | Text | Finished]: ...
    def load(self) -> Load: ...
    def experience(self) -> dict[str, list[float]]: ...
    def start(self) -> None: ...
    def on_own_thread(self) -> bool: ...
    def stop(self) -> None: ...
    def step(self) -> bool: ...
