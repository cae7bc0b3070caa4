"""A sequence's logits have the same bits, however its tokens come to be computed."""

import random

import numpy as np
import pytest

from reame import _native

LENGTH = 40  # Beyond the tiny models' sliding window.
OTHERS = (2, 3, 4)  # The slots of other users. The sequence moves between 0 and 1.


class Schedule:
    """One way through `tokens`, on backends that differ in their threads and keep the others' cells."""

    def __init__(self, seed, tokens, hosts):
        self.random, self.tokens, self.hosts = random.Random(seed), tokens, hosts
        self.backend, self.others = self.random.choice(hosts)
        self.slot, self.length = 0, 0
        self.logits = {}

    def run(self):
        while self.length < len(self.tokens):
            self.random.choice([self.compute] * 4 + [self.restore, self.move, self.fork, self.leave])()
        self.backend.truncate(self.slot, 0)
        return self.logits

    def noise(self, slot, begin, count):
        size = self.backend.vocabulary_size
        return [(self.random.randrange(size), begin + i, slot, i == count - 1) for i in range(count)]

    def compute(self):
        """A chunk, or an accepted draft, perhaps with a rejected one after it and other users around."""
        begin, end = self.length, min(self.length + self.random.choice([1, 2, 3, 5, 8, 17, 33]), LENGTH)
        own = [(self.tokens[i], i, self.slot, self.random.random() < 0.5) for i in range(begin, end)]
        runs = [own + self.noise(self.slot, end, self.random.choice([0, 0, 1, 4]))]
        for slot in self.random.sample(OTHERS, self.random.choice([0, 0, 1, 2])):
            if self.others[slot] < 2 * LENGTH:
                # Runs of one length get a list of cells each, and ragged ones a single list.
                runs.append(self.noise(slot, self.others[slot], self.random.choice([1, 3, len(runs[0])])))
                self.others[slot] += len(runs[-1])
        self.random.shuffle(runs)
        entries = [entry for run in runs for entry in run]
        wanted = [entry for entry in entries if entry[3]]
        for (_, position, slot, _), row in zip(wanted, self.backend.run(entries), strict=True):
            if slot == self.slot and position < end:
                self.logits[position] = row
        self.backend.truncate(self.slot, end)
        self.length = end

    def restore(self):
        size = self.random.randint(5, self.backend.limits.block_tokens)
        ranges = [(begin, min(begin + size, self.length)) for begin in range(0, self.length, size)]
        blocks = [(*each, self.backend.save_cells(self.slot, *each)) for each in ranges]
        self.backend.truncate(self.slot, 0)
        self.backend, self.others = self.random.choice(self.hosts)
        for block in blocks:
            self.leave()  # Later blocks may then land before earlier ones.
            assert self.backend.restore_cells(self.slot, *block)

    def move(self):
        self.length = self.random.randint(max(0, self.length - 3), self.length)
        self.backend.share(self.slot, 1 - self.slot, self.length)
        self.backend.truncate(self.slot, 0)
        self.slot = 1 - self.slot

    def fork(self):
        slot = self.random.choice(OTHERS)
        self.backend.truncate(slot, 0)
        self.others[slot] = self.random.randint(0, self.length)
        self.backend.share(self.slot, slot, self.others[slot])

    def leave(self):
        slot = self.random.choice(OTHERS)
        self.others[slot] = self.random.randint(0, self.others[slot])
        self.backend.truncate(slot, self.others[slot])


def check_schedules(path, count, kv_type="f16"):
    model = _native.Model(str(path))
    backends = [
        _native.LlamaBackend(model, cells=512, parallel=4, threads=threads, kv_type=kv_type)
        for threads in (1, 2, 3)
    ]
    tokens = np.random.default_rng(0).integers(0, backends[0].vocabulary_size, LENGTH).tolist()
    expected = backends[0].run([(token, i, 0, True) for i, token in enumerate(tokens)])
    backends[0].truncate(0, 0)
    assert np.isfinite(expected).all()

    hosts = [(backend, dict.fromkeys(OTHERS, 0)) for backend in backends]
    for seed in range(count):
        logits = Schedule(seed, tokens, hosts).run()
        assert logits
        assert [at for at, row in logits.items() if row.tobytes() != expected[at].tobytes()] == [], seed


def test_real_model(smollm2):
    check_schedules(smollm2, 200)


@pytest.mark.parametrize("kv_type", ["q8_0", "q4_0"])
def test_real_model_with_a_quantised_cache(smollm2, kv_type):
    check_schedules(smollm2, 10, kv_type)


@pytest.mark.parametrize("family", ["llama", "gemma", "moe"])
@pytest.mark.parametrize(
    ("quantization", "kv_type"), [("F16", "f16"), ("Q8_0", "q8_0"), ("Q4_0", "q4_0"), ("Q4_K_M", "f16")]
)
def test_tiny_models(quantized, family, quantization, kv_type):
    check_schedules(quantized(family, quantization), 5, kv_type)
