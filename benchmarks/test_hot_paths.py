"""The engine's work between passes. Run with `pytest benchmarks`; docs/benchmarks.md has the figures."""

import hashlib
import random

import numpy as np
import pytest

from reame import _native

VOCABULARY = 49_152


@pytest.fixture
def tokens():
    """Draws tokens about as unevenly as a language does."""
    rng = random.Random(0)
    return lambda count: [int(VOCABULARY ** rng.random()) - 1 for _ in range(count)]


def test_chain_hash_of_4096_tokens(benchmark, tokens):
    keys = benchmark(_native.chain_keys, hashlib.sha256().digest(), tokens(4096), 64)
    assert len(set(keys)) == 65


def test_trie_look_up_in_a_million_tokens(benchmark, tokens):
    archive = _native.ArchiveSource(4_000_000)
    for _ in range(10_000):
        archive.add([], text := tokens(100))
    assert benchmark(archive.guess, text[30:62]).token == text[62]


@pytest.mark.parametrize("options", [{"temperature": 0}, {"top_p": 0.95}], ids=["greedy", "top-p"])
def test_accept_seven_drafted_tokens_and_resample_the_eighth(benchmark, options):
    rows = np.random.default_rng(0).normal(0, 2, (8, VOCABULARY)).astype(np.float32)
    likely = list(range(100, 108))
    rows[range(8), likely] = 20
    draft = [*likely[:7], 0]

    def verify():
        sampler, drawn = _native.Sampler(_native.SamplingOptions(**options)), []
        for row, drafted in zip(rows, draft, strict=True):
            drawn.append(sampler.draw(row, drawn))
            if drawn[-1] != drafted:
                break
        return drawn

    assert benchmark(verify) == likely


def test_batch_assembly_of_twelve_streams_and_four_prompts(benchmark, tokens):
    rules = tokens(800)
    streams = [(rules + tokens(100), 899, tokens(3)) for _ in range(12)]
    prompts = [([*rules, own, *tokens(59)], 800, []) for own in range(4)]
    batch = benchmark(_native.Demands(streams + prompts).assemble, 128)
    assert len(batch.entries) == 12 * 4 + 128
