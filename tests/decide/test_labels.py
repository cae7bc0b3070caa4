import asyncio
import re
import threading

import numpy as np
import pytest

import reame
from reame.decide.labels import LabelTree
from reame.request.labels import LEAD, TOPIC_LEAD, spellings, topics
from tests.support.scripted import ByteTokenizer, scripted_backend, scripted_engine

LABELS = ["bug", "bug report", "billing", "x", "y"]
PROMPT = f"Choose from {', '.join(LABELS)}, for a ticket that is worth sharing.\n"
MANY = [
    f"{verb}_{noun}" for verb in ("open", "shut", "lose", "find") for noun in ("card", "bank", "loan", "fee")
]


class Recording(ByteTokenizer):
    def __init__(self):
        self.chats = []

    def chat(self, messages, **options):
        self.chats.append([(message.role, message.content) for message in messages])
        return super().chat(messages, **options)


class Bare(ByteTokenizer):
    """A word's first token is its first letter, and a chat is its last message."""

    def encode_text(self, text, *, begins):
        return list(text.lstrip().encode())

    def chat(self, messages, **options):
        chat = super().chat([])
        chat.tokens = list(messages[-1].content.encode())
        return chat


def asking(text, system=None):
    return [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": text}]


def chance_of(continuation, prompt=PROMPT):
    tokens = [*prompt.encode(), *continuation.encode()]
    rows = scripted_backend().run([(token, at, 0, at >= len(prompt) - 1) for at, token in enumerate(tokens)])
    shares = [np.exp(row - np.logaddexp.reduce(row.astype(float))) for row in rows]
    return np.prod([share[token] for share, token in zip(shares, continuation.encode(), strict=False)])


@pytest.mark.parametrize("rewinds", [True, False])
def test_labels_with_a_common_start_get_their_true_shares_after_a_raw_prompt_that_lists_them(rewinds):
    with scripted_engine(scripted_backend(rewinds=rewinds)) as engine, pytest.MonkeyPatch.context() as patch:
        patch.setattr("reame.decide.labels._UNCORRECTED_SEARCH", (np.inf, len(LABELS)))
        found = engine.classify(PROMPT, LABELS)
    chances = {label: chance_of(label) for label in LABELS}
    chances["bug"] -= chance_of("bug ")
    total = sum(chances.values())
    for label, chance in chances.items():
        assert found.probabilities[label] == pytest.approx(chance / total, rel=1e-3, abs=0)
    assert [found.label, found.runner_up] == sorted(chances, key=chances.get, reverse=True)[:2]
    assert found.confidence == found.probabilities[found.label]


def test_labels_of_one_token_take_the_prefill_and_nothing_more():
    backend = scripted_backend()
    with scripted_engine(backend) as engine:
        asyncio.run(engine.aclassify(PROMPT, ["x", "y"]))
    assert sum(backend.passes) == len(PROMPT)


def test_branches_that_cannot_matter_are_left_out():
    prompt = " ".join(MANY) + "\n"
    backend = scripted_backend(script=[*prompt.encode(), *b"lose_loan"])
    with scripted_engine(backend) as engine:
        assert engine.classify(prompt, MANY).label == "lose_loan"
    assert sum(backend.passes) < len(prompt) + len(MANY) / 2 * len("lose_loa")


def test_no_branch_is_stored():
    with scripted_engine(backend := scripted_backend()) as engine:
        engine.classify(PROMPT, ["bug report", "bug"])
        assert sum(backend.passes) > len(PROMPT) == engine.stats().cells_used
        assert engine.complete(f"{PROMPT}bug report", max_tokens=1).usage.cached_tokens == len(PROMPT)


def test_a_bias_that_no_text_changes_is_cancelled_whole():
    with scripted_engine(scripted_backend(memory=3)) as engine:
        found = engine.classify(asking("Any row"), MANY)
    assert list(found.probabilities.values()) == pytest.approx([1 / len(MANY)] * len(MANY), abs=1e-5)


def test_the_topic_of_a_text_counts_for_the_label_that_names_it():
    row = "Row " * 20 + "."

    def chosen(topic):
        backend = scripted_backend(script=[0] * len(row + LEAD + TOPIC_LEAD) + [ord(topic[0])])
        with scripted_engine(backend, tokenizer=Bare(), cache_mb=0) as engine:
            return engine.classify(asking(row), ["bug", "fee", "loan"]).label

    assert [chosen(topic) for topic in ("bug", "fee", "loan")] == ["bug", "fee", "loan"]


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ({"cardLost": "Gone", "Top_up": ""}, {"cardLost": ["card", "lost"], "Top_up": ["top", "up"]}),
        ({"A": "Late parcel", "3": "Bills"}, {"A": ["late", "parcel"], "3": ["bills"]}),
        ({"शिकायत": "", "not_late": ""}, {"शिकायत": ["शिकायत"], "not_late": ["late"]}),
        ({"A": "", "billing": ""}, {}),
        ({"1 star": "", "5 stars": ""}, {}),
        ({"Yes": "A refund", "No": "Other things"}, {}),
    ],
)
def test_a_topic_is_a_label_s_words_or_else_those_of_its_description(labels, words):
    assert topics(labels) == words


@pytest.mark.parametrize(
    ("labels", "is_asked"),
    [(["bug", "fee"], True), (["bug", "no bug", "fee"], False), (["bug", "bill"], False)],
)
def test_the_topic_is_left_out_where_it_cannot_tell_the_labels_apart(labels, is_asked):
    described = dict.fromkeys(labels, "")
    tree = LabelTree(spellings(labels), topics(described), Bare(), space=" ", corrected=True)
    assert (tree.depth == len(TOPIC_LEAD)) == is_asked


def test_case_underscores_and_order_change_nothing():
    variants = [
        MANY,
        [each.upper() for each in MANY],
        [each.replace("_", " ").title() for each in MANY[::-1]],
    ]
    variants.append([each.title().replace("_", "") for each in MANY])
    with scripted_engine() as engine:
        found = [engine.classify(asking("Row"), labels).probabilities for labels in variants]
    plain = [[(re.sub("[ _]", "", label).lower(), share) for label, share in each.items()] for each in found]
    assert plain[1:] == plain[:1] * 3
    assert [set(each) for each in found] == list(map(set, variants))


def test_a_raw_prompt_that_lists_the_labels_scores_them_in_its_own_case():
    with scripted_engine() as engine:
        lower, upper = (engine.classify(PROMPT, each) for each in (["bug", "billing"], ["BILLING", "Bug"]))
    assert {label.lower(): share for label, share in upper.probabilities.items()} == lower.probabilities


def test_labels_that_differ_only_in_case_are_told_apart():
    with scripted_engine() as engine:
        assert (
            len(set(engine.classify(asking("Row"), ["US", "us", "a_b", "a b"]).probabilities.values())) == 4
        )


@pytest.mark.parametrize("rewinds", [True, False])
@pytest.mark.parametrize(
    ("labels", "tokenizer", "cells"), [(LABELS, ByteTokenizer(), 260), (["bug", "fee", "loan"], Bare(), 140)]
)
def test_an_answer_is_the_same_alone_in_a_crowd_and_uncached(rewinds, labels, tokenizer, cells):
    rows = [asking(f"Row number {number}") for number in range(8)]
    # So few cells that rows are preempted in the middle of their branches.
    with scripted_engine(
        scripted_backend(rewinds=rewinds, cells=cells), tokenizer=tokenizer, cache_mb=0
    ) as engine:
        crowd = [reply.classification for reply in engine.map(rows, labels=labels)]
    with scripted_engine(scripted_backend(rewinds=rewinds), tokenizer=tokenizer, cache_mb=0) as engine:
        assert [engine.classify(row, labels, cache_prompt=False) for row in rows[::-1]] == crowd[::-1]


def test_the_bias_is_measured_once_and_outlives_the_process():
    def tokens_for(*texts):
        with scripted_engine(backend := scripted_backend()) as engine:
            list(engine.map(map(asking, texts), labels=["a", "b"]))
        return sum(backend.passes)

    row = len(f"first..assistant\n{LEAD} ")
    assert tokens_for("first") > 5 * row
    assert tokens_for("other", "third") < 3 * row


def test_a_request_can_be_cancelled_while_the_bias_is_measured():
    go_on = threading.Event()

    def stall(tokens, count):
        go_on.wait(30)
        return []

    with scripted_engine(draft_sources=[stall]) as engine:
        engine.submit("Hold the model", max_tokens=8)
        waiting, other = (engine.submit(asking(text), labels=["a", "b"]) for text in ("one", "two"))
        waiting.cancel()
        assert waiting.result().finish_reason == "cancelled"
        go_on.set()
        assert other.result().text in "ab"


def test_a_classification_is_replayed_and_its_label_is_the_text():
    with scripted_engine() as engine:
        first, second = (engine.chat(asking("Row"), labels=LABELS) for _ in range(2))
        other = engine.chat(asking("Row"), labels=LABELS[:3])
        framed = engine.chat(asking("Row"), labels=LABELS, label_template="R{input}")
    assert [each.timings.replayed for each in (second, other, framed)] == [True, False, False]
    assert second.classification == first.classification
    assert first.text == first.classification.label


@pytest.mark.parametrize(
    ("system", "labels", "shown"),
    [
        (None, ["Up", "down"], "Answer with exactly one of these labels: down, up."),
        (
            "Be brief. Answer",
            ["B", "A"],
            "Be brief. Answer\n\nAnswer with exactly one of these labels: A, B.",
        ),
        (
            None,
            {"up": "It rose", "down": ""},
            "Answer with exactly one of these labels: down, up.\nup: It rose",
        ),
    ],
)
def test_a_chat_is_told_the_labels_ahead_of_the_document(system, labels, shown):
    with scripted_engine(tokenizer=(tokenizer := Recording())) as engine:
        engine.classify(asking("Row", system), labels)
    assert tokenizer.chats[0] == [("system", shown), ("user", "Row")]


def test_the_bias_is_measured_with_the_template_and_the_examples_and_never_with_the_text():
    turns = [
        ("user", "Up we go"),
        ("assistant", "UP"),
        ("user", "Secret"),
        ("assistant", "Hm"),
        ("user", "Tag: Secret"),
    ]
    with scripted_engine(tokenizer=(tokenizer := Recording())) as engine:
        messages = [{"role": role, "content": content} for role, content in turns]
        engine.classify(messages, ["UP", "DOWN"], label_template="Tag: {input}")
    assert tokenizer.chats[-1][1:] == [("user", "Up we go"), ("assistant", f"{LEAD} up"), ("user", "Tag: up")]


def test_the_answer_starts_with_a_space_where_the_template_puts_one():
    class Spacing(ByteTokenizer):
        def chat(self, messages, **options):
            text = "".join(
                f"[INST] {each.content}[/INST]" if each.role != "assistant" else f" {each.content}"
                for each in messages
            )
            chat = super().chat([])
            chat.tokens = list(text.encode())
            return chat

    def surplus(tokenizer, text):
        with scripted_engine(tokenizer=tokenizer) as engine:
            told = engine.tokenize(asking("Row", "Answer with exactly one of these labels: A, B."))
            return engine.chat(asking("Row"), labels=["A", "B"]).usage.prompt_tokens - len(told) - len(text)

    assert (surplus(Spacing(), f" {LEAD}"), surplus(ByteTokenizer(), LEAD)) == (0, 0)


@pytest.mark.parametrize(
    "asked",
    [
        {"labels": []},
        {"labels": ["a"]},
        {"labels": "ab"},
        {"labels": ["a", "a"]},
        {"labels": ["a", ""]},
        {"labels": ["a", "b"], "conclave": 3},
        {"labels": ["a", "b"], "schema": {}},
    ],
)
def test_labels_that_leave_no_choice_are_refused(asked):
    with scripted_engine() as engine, pytest.raises(reame.RequestError) as refusal:
        engine.classify(PROMPT, **asked)
    assert refusal.value.param == "labels"


def test_a_label_that_would_not_fit_the_context_is_refused():
    with scripted_engine(scripted_backend(cells=96)) as engine, pytest.raises(reame.RequestError) as refusal:
        engine.classify(PROMPT, ["a", "b" * 40])
    assert refusal.value.code == "context_length_exceeded"
