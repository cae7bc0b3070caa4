"""A model's tokenizer, with the step that llama.cpp gets wrong done here."""

import unicodedata

from reame import _native


def tokenizer_of(model: _native.Model) -> _native.Tokenizer:
    return _AccentStripper(model) if model.wants_no_accents else _native.Tokenizer(model)


class _AccentStripper(_native.Tokenizer):
    """Strips accents as BERT does. Only an embedding model has such a tokenizer, and it reads plain text."""

    def encode_text(self, text: str, *, begins: bool) -> list[int]:
        if not text.isascii():
            parts = unicodedata.normalize("NFD", text)
            text = "".join(part for part in parts if unicodedata.category(part) != "Mn")
        return super().encode_text(text, begins=begins)
