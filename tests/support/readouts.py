"""A stand-in for a model's hidden states, and generated examples to learn from."""

import random
import re
import zlib
from functools import cache

import numpy as np

from reame.runtime import states as live
from reame.tasks.readouts import Example, States, fields_of, fit

WIDTH = 96
TOPICS = {
    "billing": ["invoice", "charge", "refund", "payment", "price", "receipt"],
    "shipping": ["parcel", "delivery", "courier", "tracking", "late", "address"],
    "account": ["password", "login", "email", "profile", "locked", "username"],
}
FILLER = ["please", "help", "my", "the", "about", "today"]
NAMES = ["Ada", "Bruno", "Chen", "Dara", "Emil", "Farah", "Gus", "Hana", "Ivo", "Jun", "Kemal", "Lena"]


@cache
def _vector(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=WIDTH)


class WordReader:
    """A token's state is a vector for its word, and fading ones for those before. Low layers are noise."""

    depth = 16
    causal = True

    def __init__(self, first_useful_layer=1):
        self.first_useful_layer = first_useful_layer

    def states(self, texts, layout):
        return [self._states(layout.passage(text), layout.layers) for text in texts]

    def answer(self, readout, texts, precision=0.95):
        return readout.answer(texts, [self._live(readout, text) for text in texts], precision)

    def _live(self, readout, text):
        reading = readout.reading
        read = self._states(readout.passage(text), reading.pooled_layers + reading.token_layers)
        tokens = read.tokens[-1].astype(np.float32)
        return live.States(
            length=len(tokens),
            tokens=tokens[:, :0],
            token_scores=reading.token_readout.apply(tokens) if reading.token_readout else None,
            mean=read.mean[:1],
            first=read.tokens[:1, 0],
            last=read.last[:1],
            computed=len(tokens),
            cached=0,
            find_spans=lambda: read.offsets,
        )

    def _states(self, passage, layers):
        found = list(re.finditer(r" ?(?:\w+|\S)|\n", passage))
        useful = np.array([_vector(re.sub(r"\d+", "0", token[0].strip(" ").lower())) for token in found])
        for index in range(1, len(useful)):
            useful[index] += 0.3 * useful[index - 1]
        noise = np.random.default_rng(zlib.crc32(passage.encode())).normal(size=useful.shape)
        tokens = np.array([useful if layer >= self.first_useful_layer else noise for layer in layers])
        tokens = (tokens / np.linalg.norm(tokens, axis=2, keepdims=True)).astype(np.float16)
        return States(tokens.mean(axis=1), tokens[:, -1], tokens, np.array([token.span() for token in found]))


class Learned:
    def __init__(self, examples, schema=None, reader=None, previous=None):
        self.reader = reader or WordReader()
        self.readout = fit(fields_of(examples, schema), examples, self.reader, previous)
        self.report = self.readout.report()

    def answers(self, texts, precision=0.95):
        return self.reader.answer(self.readout, list(texts), precision)

    def guess(self, text, field):
        return self.answers([text])[0].fields[field]

    def accuracy(self, examples, field):
        answers = self.answers(example.text for example in examples)
        return np.mean(
            [a.fields[field].value == e.values[field] for a, e in zip(answers, examples, strict=True)]
        )


def tickets(count, seed=0, topics=tuple(TOPICS)):
    chance = random.Random(seed)
    examples = []
    for index in range(count):
        topic = topics[index % len(topics)]
        words = chance.sample(TOPICS[topic], 4) + chance.sample(FILLER, 2)
        examples.append(Example(" ".join(chance.sample(words, len(words))), {"topic": topic}))
    return examples


def orders(count, seed=0):
    """Each has a total among other amounts, a day that comes before its month, and perhaps some guests."""
    chance = random.Random(seed)
    examples = []
    for _ in range(count):
        total, tax = chance.randrange(100_000, 900_000), chance.randrange(100, 900)
        day, month = chance.randint(1, 28), chance.randint(1, 12)
        guests, buyer = chance.sample(NAMES, chance.randint(0, 3)), chance.choice([None, *NAMES[:3]])
        lines = [
            f"Tax {tax // 100},{tax % 100:02}",
            f"Total {total // 100_000}.{total // 100 % 1000:03},{total % 100:02} EUR",
            f"Dated {day:02}/{month:02}/2024",
            *[f"Buyer: {buyer} Ltd"] * bool(buyer),
        ]
        text = "\n".join([*chance.sample(lines, len(lines)), *(f"guest {name} came" for name in guests)])
        values = {"total": total / 100, "date": f"2024-{month:02}-{day:02}", "guests": guests}
        examples.append(Example(text, values | {"buyer": buyer and f"{buyer} Ltd"}))
    return examples
