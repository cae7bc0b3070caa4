"""Recognises how a tokenizer.json prepares text, among the ways that llama.cpp has built in.

GGUF stores only a name for it, and a wrong name spoils every prompt without any error. So the whole
pipeline has to match, and anything else is refused.
"""

from reame.errors import ModelError
from reame.models.convert.settings import Json

_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_DIGIT = r"\p{N}"
_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
_REST = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_QWEN2 = f"{_WORDS}|{_DIGIT}|{_REST}"
_LLAMA3 = f"{_WORDS}|{_DIGIT}{{1,3}}|{_REST}"

# By the patterns that split the text, and by whether a word found in the vocabulary skips the merges.
_NAMES: dict[tuple[tuple[str, ...], bool], str] = {
    ((_GPT2,), False): "gpt-2",
    ((_DIGIT, _GPT2), False): "smollm",
    ((_QWEN2,), False): "qwen2",
    ((_LLAMA3,), True): "llama-bpe",
    ((_LLAMA3,), False): "smaug-bpe",
}

_PREPEND_SPACE = {"type": "Prepend", "prepend": "▁"}
_ESCAPE_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
# Gemma's splits at spaces once there are none left.
_IDLE_SPLIT = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious", "invert": False}


def steps(stage: Json | None) -> list[Json]:
    """One stage of a tokenizer.json, with its sequences flattened."""
    if stage is None:
        return []
    if stage["type"] != "Sequence":
        return [stage]
    inner = stage.get("normalizers") or stage.get("pretokenizers") or stage.get("processors") or []
    return [step for child in inner for step in steps(child)]


def byte_level_name(tokenizer: Json) -> str:
    """llama.cpp's name for the pre-tokenizer of a byte-level BPE."""
    # llama.cpp does not normalise. Qwen2 asks for NFC, which nearly all text is in already.
    if any(step["type"] != "NFC" for step in steps(tokenizer.get("normalizer"))):
        raise unsupported("normalizer")
    pipeline = steps(tokenizer.get("pre_tokenizer"))
    patterns = tuple(pattern for step in pipeline for pattern in _patterns(step))
    name = _NAMES.get((patterns, bool(tokenizer["model"].get("ignore_merges"))))
    if name is None or pipeline[-1]["type"] != "ByteLevel":
        raise unsupported("pre-tokenizer")
    return name


def adds_space_prefix(tokenizer: Json) -> bool:
    """Whether a SentencePiece-style BPE puts a space before the text."""
    match steps(tokenizer.get("normalizer")) + steps(tokenizer.get("pre_tokenizer")):
        case [{"type": "Metaspace", "replacement": "▁", "split": False} as step]:
            return step.get("prepend_scheme") != "never"
        case pipeline if pipeline == [_PREPEND_SPACE, _ESCAPE_SPACES]:
            return True
        case pipeline if pipeline in ([_ESCAPE_SPACES], [_ESCAPE_SPACES, _IDLE_SPLIT]):
            return False
    raise unsupported("pre-tokenizer")


def _patterns(step: Json) -> list[str]:
    match step:
        case {"type": "Digits", "individual_digits": True}:
            return [_DIGIT]
        case {"type": "Split", "pattern": {"Regex": str(pattern)}, "behavior": "Isolated", "invert": False}:
            return [pattern]
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return [_GPT2] if step.get("use_regex", True) else []
    raise unsupported("pre-tokenizer")


def unsupported(stage: str) -> ModelError:
    return ModelError(
        f"the {stage} of its tokenizer.json is not supported; use a repository that has this model as GGUF"
    )
