"""A checkpoint's tokens, special tokens and chat template, as GGUF describes them."""

from dataclasses import dataclass
from pathlib import Path

import gguf
from gguf import TokenType

from reame.errors import ModelError
from reame.models.convert.pretokenizer import adds_space_prefix, byte_level_name, steps, unsupported
from reame.models.convert.settings import Json, interpreting, read_json

_BYTE_TOKENS = frozenset(f"<0x{byte:02X}>" for byte in range(256))
_END_KEYS = (gguf.Keys.Tokenizer.EOS_ID, gguf.Keys.Tokenizer.EOT_ID, gguf.Keys.Tokenizer.EOM_ID)
# llama.cpp ends a generation at these, whatever the file declares.
_ENDS_BY_NAME = ("<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>")


@dataclass(frozen=True)
class ByteLevel:
    pre_tokenizer: str
    merges: list[str]

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self.pre_tokenizer)
        writer.add_token_merges(self.merges)


@dataclass(frozen=True)
class SentencePiece:
    space_prefix: bool
    scores: list[float]

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("llama")
        writer.add_add_space_prefix(self.space_prefix)
        writer.add_token_scores(self.scores)


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]
    types: list[TokenType]
    scheme: ByteLevel | SentencePiece
    bos: int
    adds_bos: bool
    ends: list[int]
    suppressed: list[int]
    """Never to be generated."""
    templates: dict[str, str]

    def describe(self, writer: gguf.GGUFWriter) -> None:
        self.scheme.describe(writer)
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.types)
        writer.add_bos_token_id(self.bos)
        writer.add_add_bos_token(self.adds_bos)
        for key, token in zip(_END_KEYS, self.ends, strict=False):
            writer.add_uint32(key, token)
        if self.suppressed:
            writer.add_array("tokenizer.ggml.suppress_tokens", self.suppressed)
        if TokenType.UNKNOWN in self.types:
            writer.add_unk_token_id(self.types.index(TokenType.UNKNOWN))
        if self.templates:
            writer.add_chat_template([{"name": k, "template": v} for k, v in self.templates.items()])


def read_vocabulary(folder: Path, size: int) -> Vocabulary:
    """`size` is the height of the embedding, which may have rows that no token uses."""
    tokenizer = read_json(folder / "tokenizer.json")
    settings = read_json(folder / "special_tokens_map.json") | read_json(folder / "tokenizer_config.json")
    configs = [read_json(folder / name) for name in ("generation_config.json", "config.json")]
    with interpreting("the tokenizer"):
        if (kind := tokenizer["model"].get("type", "BPE")) != "BPE":
            raise ModelError(f"its tokenizer is {kind}, and only BPE is supported")
        tokens, types = list_tokens(tokenizer, tokenizer["model"]["vocab"], size)
        ends = _end_tokens(_special_tokens("eos", tokens, settings, configs), tokens)
        leading = _leading_token(tokenizer)
        # Left unsaid, the BOS would be llama.cpp's default, which is an ordinary token here.
        starts = _special_tokens("bos", tokens, settings, configs) or ends
        return Vocabulary(
            tokens=tokens,
            types=types,
            scheme=_scheme(tokenizer, tokens),
            bos=starts[0] if leading is None else tokens.index(leading),
            adds_bos=leading is not None or bool(settings.get("add_bos_token")),
            ends=ends,
            suppressed=[token for token in configs[0].get("suppress_tokens") or [] if token in range(size)],
            templates=_chat_templates(folder, settings),
        )


def list_tokens(tokenizer: Json, indexes: dict[str, int], size: int) -> tuple[list[str], list[TokenType]]:
    model = tokenizer["model"]
    bytes_ = _BYTE_TOKENS if model.get("byte_fallback") else frozenset()
    known = {
        index: (text, TokenType.BYTE if text in bytes_ else TokenType.NORMAL)
        for text, index in indexes.items()
    }
    for added in tokenizer.get("added_tokens", []):
        if added["special"] and added["id"] >= size:  # Gemma 3's for images, in a model without them.
            continue
        # Gemma's runs of spaces. Merges make them, and as added tokens llama.cpp would print each ▁.
        if bytes_ and not added["content"].strip("▁") and added["id"] in known:
            continue
        kind = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
        if added["content"] == model.get("unk_token") or added["id"] == model.get("unk_id"):
            kind = TokenType.UNKNOWN
        known[added["id"]] = (added["content"], kind)
    if max(known) >= size:
        raise ModelError(f"its tokenizer has {max(known) + 1} tokens, but the model only {size}")
    rows = [known.get(index) or (f"[PAD{index}]", TokenType.UNUSED) for index in range(size)]
    return [text for text, _ in rows], [kind for _, kind in rows]


def _scheme(tokenizer: Json, tokens: list[str]) -> ByteLevel | SentencePiece:
    model = tokenizer["model"]
    merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
    if not model.get("byte_fallback"):
        return ByteLevel(byte_level_name(tokenizer), [" ".join(merge) for merge in merges])
    if not _BYTE_TOKENS.issubset(tokens):
        raise ModelError("its tokenizer falls back on bytes, but lacks a token for some")
    # llama.cpp joins the pair that makes the best-scored token, so an earlier merge scores higher.
    _require_every_merge(set(model["vocab"]), {tuple(merge) for merge in merges})
    ranks: dict[str, int] = {}
    for rank, merge in enumerate(merges):
        ranks.setdefault("".join(merge), rank)
    scores = [-float(ranks.get(token, len(merges))) for token in tokens]
    return SentencePiece(adds_space_prefix(tokenizer), scores)


def _require_every_merge(pieces: set[str], merges: set[tuple[str, ...]]) -> None:
    """llama.cpp joins any two pieces that spell a third. So does a tokenizer exported from SentencePiece."""
    for piece in {"".join(merge) for merge in merges}:
        for halves in ((piece[:cut], piece[cut:]) for cut in range(1, len(piece))):
            if pieces.issuperset(halves) and halves not in merges:
                raise unsupported("merge list")


def _special_tokens(role: str, tokens: list[str], settings: Json, configs: list[Json]) -> list[int]:
    """Every token that some file gives the role. The tokenizer's comes first: chat templates print it."""
    named = settings.get(f"{role}_token")
    text = named["content"] if isinstance(named, dict) else named
    found = [tokens.index(text)] if text in tokens else []
    for config in configs:
        ids = config.get(f"{role}_token_id", [])
        found += [i for i in (ids if isinstance(ids, list) else [ids]) if i in range(len(tokens))]
    return list(dict.fromkeys(found))


def _end_tokens(declared: list[int], tokens: list[str]) -> list[int]:
    """Fits the tokens that end a generation into GGUF's three keys."""
    if not declared:
        raise ModelError("it declares no end-of-sequence token")
    ends = declared[:1] + [token for token in declared[1:] if tokens[token] not in _ENDS_BY_NAME]
    if len(ends) > len(_END_KEYS):
        raise ModelError(f"it has {len(ends)} end-of-sequence tokens, and GGUF holds {len(_END_KEYS)}")
    return ends


def _leading_token(tokenizer: Json) -> str | None:
    for step in steps(tokenizer.get("post_processor")):
        match step:
            case {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": str(text)}}, *_]}:
                return text
    return None


def _chat_templates(folder: Path, settings: Json) -> dict[str, str]:
    if (path := folder / "chat_template.jinja").exists():
        return {"default": path.read_text(encoding="utf-8")}
    declared = settings.get("chat_template") or []
    if isinstance(declared, str):
        return {"default": declared}
    return {entry["name"]: entry["template"] for entry in declared}
