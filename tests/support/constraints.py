"""Constraints over a small vocabulary: every byte, some longer pieces, markup and two end tokens."""

import random

import numpy as np

from reame import _testing
from reame.request.constraints import Constraints
from reame.request.options import Options
from reame.request.prompts import Encoded

WORDS = ['{"', '":', ' "', '",', '"}', "name", "age", "true", " -", "ab", "abc", "ba", "bb", "é", "()", "  "]
PIECES = [bytes([byte]) for byte in range(256)] + [word.encode() for word in WORDS]
PIECES += [b"\xa9a", b"a\xc3", b"", b"<markup>", b"<end>", b"<stop>"]
MARKUP, *ENDS = range(len(PIECES) - 3, len(PIECES))


def token(text):
    return PIECES.index(text.encode())


def text_of(tokens):
    return b"".join(PIECES[each] for each in tokens)


def backend():
    return _testing.ScriptedBackend(PIECES, controls=[MARKUP, ENDS[0]], ends=ENDS)


def start(constraints=None, **options):
    return (constraints or Constraints(backend(), None)).start(Options.parse(options), Encoded([]), b"")


def allowed(constraint, size=None):
    logits = np.ones(size or len(PIECES), np.float32)
    constraint.mask(logits)
    assert set(logits) <= {1, -np.inf}
    return set(np.flatnonzero(logits == 1).tolist())


def write(constraint, seed, limit=2000):
    """A random text that the constraint calls complete. Closing marks are favoured, so that it ends."""
    chance, tokens = random.Random(seed), []
    while not constraint.finished():
        choices = sorted(allowed(constraint))
        weights = [30 if PIECES[each][-1:] in b'"]})' else 1 for each in choices]
        [choice] = chance.choices(choices, weights)
        assert constraint.advance(choice)
        if choice in ENDS:
            break
        tokens.append(choice)
        assert len(tokens) < limit
    return text_of(tokens).decode()


def closed(**properties):
    """The schema of an object with just these properties."""
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }
