"""What a model's tokens are, for callers that show tokens and not only text."""

from reame import _native


class Vocabulary:
    """`engine.vocabulary`."""

    def __init__(self, backend: _native.Backend, tokenizer: _native.Tokenizer) -> None:
        self._backend = backend
        self._tokenizer = tokenizer

    def bytes_of(self, token: int) -> bytes:
        """They may be part of a character. A control token is spelt out."""
        return self._backend.piece(token)

    def description(self) -> dict[str, str]:
        """Those of `bos_token`, `eos_token`, `pad_token` and `chat_template` that the model has."""
        return self._tokenizer.description()
