"""The engine's work between passes.

It is compiled for no particular CPU, so no reference may gain from AVX or from the SHA extensions. That rules
out SHA-256 and most of NumPy. Each reference also spends its time in C, whatever the interpreter's speed.
"""

import hashlib
import random
from array import array
from functools import partial

import numpy as np
import pytest

from reame import _native, _testing

VOCABULARY = 49_152


def draw_tokens(rng, count):
    """About as unevenly as a language does."""
    return [int(VOCABULARY ** rng.random()) - 1 for _ in range(count)]


def verification(options, vocabulary):
    """Accepts seven drafted tokens and resamples the eighth. Also gives its logits, and the right tokens."""
    rows = np.random.default_rng(0).normal(0, 2, (8, vocabulary)).astype(np.float32)
    likely = [min(100, vocabulary - 8) + place for place in range(8)]
    rows[range(8), likely] = 20
    draft = [*likely[:7], 0]

    def verify():
        sampler, drawn = _testing.Sampler(_native.SamplingOptions(**options)), []
        for row, drafted in zip(rows, draft, strict=True):
            drawn.append(sampler.draw(row, drawn))
            if drawn[-1] != drafted:
                break
        return drawn

    return verify, rows, likely


def batch_inputs(rng, shared=800):
    """Twelve streams and four prompts, after the same rules."""
    rules = draw_tokens(rng, shared)
    streams = [(rules + draw_tokens(rng, 100), shared + 99, draw_tokens(rng, 3)) for _ in range(12)]
    return streams + [([*rules, own, *draw_tokens(rng, 59)], shared, []) for own in range(4)]


@pytest.fixture
def tokens():
    return partial(draw_tokens, random.Random(0))


def test_chain_hash_of_4096_tokens(gate, tokens):
    root, text = bytes(32), tokens(4096)
    keys = gate(
        lambda: _native.chain_keys(root, text, 64),
        lambda: hashlib.blake2s(array("i", text)).digest(),
        limit=3,
    )
    assert len(set(keys)) == 65


def test_a_hundred_trie_look_ups_in_a_million_tokens(gate, tokens):
    archive, texts = _native.ArchiveSource(4_000_000), [tokens(100) for _ in range(10_000)]
    for text in texts:
        archive.add([], text)
    table = {array("i", text[30:62]).tobytes(): text[62] for text in texts}
    contexts = [text[30:62] for text in texts[::100]]

    def look_up_in_a_dict():
        return [table[array("i", context).tobytes()] for context in contexts]

    guesses = gate(lambda: [archive.guess(context) for context in contexts], look_up_in_a_dict, limit=3)
    assert [guess.token for guess in guesses] == look_up_in_a_dict()


@pytest.mark.parametrize(
    ("options", "reference", "limit"),
    [
        pytest.param({"temperature": 0}, lambda rows: np.einsum("ij->i", rows), 6.5, id="greedy"),
        pytest.param({"top_p": 0.95}, lambda rows: np.float_power(2, rows[:3]), 2.6, id="top-p"),
    ],
)
def test_accept_seven_drafted_tokens_and_resample_the_eighth(gate, options, reference, limit):
    verify, rows, likely = verification(options, VOCABULARY)
    assert gate(verify, lambda: reference(rows), limit=limit) == likely


def test_batch_assembly_of_twelve_streams_and_four_prompts(gate):
    inputs = batch_inputs(random.Random(0))
    demands, lines = _testing.BatchInputs(inputs), [line for line, _, _ in inputs]
    batch = gate(lambda: demands.assemble(128), lambda: sorted(lines), limit=1.4)
    assert len(batch.entries) == 12 * 4 + 128
