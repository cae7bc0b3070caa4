"""Engines over the scripted backend, whose logits depend on all that a slot really holds."""

from types import SimpleNamespace

from reame import Engine, _testing
from reame.config import load_settings
from reame.request.messages import Message
from reame.startup.loading import LoadedModel

OPEN, CLOSE = 256, 257
PIECES = [bytes([byte]) for byte in range(256)] + [b"<open>", b"<close>"]
BLOCK = 8


class ByteTokenizer:
    def encode(self, text, *, begins=True):
        return list(text.encode())

    def encode_text(self, text, *, begins):
        return list(text.encode())

    def frame(self):
        return [], []

    def encode_gap(self, prefix, suffix):
        return []

    def decode(self, tokens):
        return b"".join(PIECES[token] for token in tokens)

    def suppressed(self):
        return []

    def knows_tools(self):
        return False

    def chat(self, messages, **options):
        turns = ([OPEN, *f"{role}\n{content}".encode(), CLOSE] for role, content, *_ in messages)
        tokens = [token for turn in turns for token in turn] + [OPEN, *b"assistant\n"]
        return SimpleNamespace(tokens=tokens, has_parts=False)


def chat_tokens(tokenizer, messages):
    return tokenizer.chat([Message(*message) for message in messages]).tokens


def scripted_backend(**script):
    """No token ends a generation unless `ends` says so."""
    return _testing.ScriptedBackend(PIECES, **{"controls": [OPEN, CLOSE], "block_tokens": BLOCK} | script)


def scripted_engine(
    backend=None,
    *,
    name="scripted",
    numerics="exact",
    parts=(),
    tokenizer=None,
    draft_source=None,
    draft_sources=(),
    **settings,
):
    """A whole `Engine`, cache and all, in the test's REAME_HOME."""
    model = LoadedModel(
        name=name,
        parts=parts,
        backend=backend or scripted_backend(),
        tokenizer=tokenizer or ByteTokenizer(),
        numerics=numerics,
        draft_source=draft_source,
    )
    return Engine._around(model, load_settings(settings), draft_sources)


def cold_reply(prompt, backend=None, **options):
    """What a request gets from an engine that reuses and drafts nothing."""
    with scripted_engine(backend, cache_mb=0, speculation="off") as engine:
        return engine.submit(prompt, cache_prompt=False, **options).result()
