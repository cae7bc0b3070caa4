"""Whatever is stored can be fitted. A fit that crashed would leave its task unable to answer."""

import json
import random

import pytest

from reame import RequestError

WORDS = ["total", "9.00", "Ada", "é", "日本", "🙂", "03/02/2024", "-", "\n", "<open>", '"', "0", "1,5", "\0"]
SCHEMAS = [
    {},
    {"enum": ["Ada", "total"]},
    {"enum": ["Ada"]},
    {"enum": [0, 1, None]},
    {"type": "boolean"},
    {"type": ["number", "null"]},
    {"type": "string", "format": "date"},
    {"type": "array", "items": {"enum": ["Ada", "é"]}},
    {"type": "array", "items": {"type": "integer"}},
    {"type": "object", "properties": {"x": {"type": "boolean"}}, "additionalProperties": False},
]


def value_of(chance, kinds):
    word = chance.choice(WORDS)
    every = [
        None,
        "",
        word,
        word,
        f"{word}; Ada",
        chance.random() < 0.5,
        0,
        9.0,
        [],
        [word, "é"],
        {"x": [1]},
        [[1]],
    ]
    return every[chance.choice(kinds)]


@pytest.mark.parametrize("seed", [2, 8])
def test_odd_examples_are_answered_or_refused_with_a_reason(engine, seed):
    chance = random.Random(seed)
    for _ in range(4):
        schema = chance.choice([None, {"properties": {name: chance.choice(SCHEMAS) for name in "ab"}}])
        kinds = {name: chance.sample(range(12), chance.randint(1, 3)) for name in "ab"}
        texts = [f"{' '.join(chance.choices(WORDS, k=chance.randint(1, 4)))}." for _ in range(24)]
        task = engine.tasks.scratch(schema=schema)
        task.teach(
            (text, {name: value_of(chance, kinds[name]) for name in chance.choice(["a", "ab", "ab"])})
            for text in texts[: chance.choice([1, 2, 3, 22])]
        )
        try:
            answer = task.answer(texts[-1])
        except RequestError as refusal:
            assert refusal.code == "task_not_ready"
        else:
            assert answer.values.keys() == task.report().fields.keys()
            json.dumps([vars(field) for field in answer.fields.values()], allow_nan=False)
