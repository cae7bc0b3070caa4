import json
import random
import re
import sys
from pathlib import Path

import pytest

from benchmarks.contenders import Contender
from benchmarks.recall import Verdict, examine, judge, markdown
from benchmarks.server import Answer
from benchmarks.texts.needles import Fact, haystack

FACT = Fact("What is the door code?", 4821, (5310, 7702, 9046))


def document(seed=0, characters=16_000):
    return haystack(random.Random(seed), characters, len)


def statement(text, value):
    (line,) = (line for line in text.splitlines() if str(value) in line)
    return line


def test_a_seed_chooses_the_document():
    assert document(1) == document(1) != document(2)


@pytest.mark.parametrize("characters", [5_000, 16_000, 160_000])
def test_a_document_is_as_long_as_asked(characters):
    assert characters - 800 < len(document(characters=characters).text) <= characters


@pytest.mark.parametrize("seed", range(10))
def test_each_question_has_one_answer_and_three_look_alikes(seed):
    hidden = document(seed)
    assert len(hidden.facts) == 8
    for fact in hidden.facts:
        subject = fact.question.removeprefix("What is the ").removesuffix("?")
        assert re.findall(rf"{subject} is (\d+)", hidden.text) == [str(fact.value)]
        words = set(statement(hidden.text, fact.value).split()[:-1])
        others = [set(statement(hidden.text, value).split()[:-1]) for value in fact.distractors]
        assert [len(words - other) in (1, 2) for other in others] == [True] * 3


def test_facts_span_the_depth_and_look_alikes_lie_on_both_sides():
    hidden = document()
    paragraphs, before = hidden.text.split("\n\n"), 0
    for eighth, fact in enumerate(hidden.facts):
        depth = paragraphs.index(statement(hidden.text, fact.value)) / len(paragraphs)
        assert depth == pytest.approx((eighth + 0.5) / 8, abs=0.08)
        before += sum(
            hidden.text.index(str(d)) < hidden.text.index(str(fact.value)) for d in fact.distractors
        )
    assert 6 <= before <= 18


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("4821", Verdict.RIGHT),
        ("The door code is 4,821.", Verdict.RIGHT),
        ("It is 7702.", Verdict.DISTRACTOR),
        ("4821,5310", Verdict.DISTRACTOR),
        ("4821 or 1234", Verdict.OTHER),
        ("48210", Verdict.OTHER),
        ("", Verdict.OTHER),
    ],
)
def test_only_the_exact_number_alone_is_right(answer, verdict):
    assert judge(FACT, answer) is verdict


def test_the_table_counts_verdicts_and_equal_answers():
    texts = {"ours": ["4821", "4821", "5310", "4821"], "peer": ["4821\n", "It is 4821", "5310", "No"]}
    answers = {name: [Answer(1.0, 900, 0, 5, "stop", text) for text in texts[name]] for name in texts}
    lines = markdown([FACT] * 4, answers).splitlines()
    assert lines[-2:] == ["| ours | 3 | 1 | 0 |  | 900 |", "| peer | 2 | 1 | 1 | 2 | 900 |"]


def test_every_question_follows_the_whole_document(tmp_path):
    script, journal, hidden = Path(__file__).with_name("mock_server.py"), tmp_path / "journal", document()
    mock = Contender("mock", (sys.executable, "-S", str(script), "mock", str(journal), "{model}", "{port}"))

    examine(mock, tmp_path / "model.gguf", hidden)

    requests = [e for e in map(json.loads, journal.read_text().splitlines()) if e["event"] == "request"]
    for request, fact in zip(requests, hidden.facts, strict=True):
        assert request["messages"][-1]["content"].startswith(f"{hidden.text}\n\nQuestion: {fact.question}")
