"""Fields that the model is prompted for."""

import pytest

from reame import Engine, RequestError
from reame.tasks import prompting
from reame.tasks.forms import LabelForm, _members
from tests.memory.helpers import flush, traces
from tests.support.embedders import write_embedder
from tests.support.scripted import scripted_backend
from tests.support.tasks import start, texts, tickets

SCHEMA = {
    "type": "object",
    "properties": {"topic": {"$ref": "#/$defs/Topic"}, "urgent": {"type": "boolean"}},
    "$defs": {"Topic": {"enum": ["billing", "shipping"]}},
}


def summarised(count=20):
    return [
        (text, values | {"reply": f"We will look into case number {number} very soon"})
        for number, (text, values) in enumerate(tickets(count))
    ]


@pytest.fixture
def prompts(engine, monkeypatch):
    """The messages of each prompt that the model is given."""
    dispatcher, seen = engine._runtime.dispatcher, []
    generate = dispatcher.generate_within

    def spy(access, conversation, options):
        seen.append([message[:2] for message in conversation.messages])
        return generate(access, conversation, options)

    monkeypatch.setattr(dispatcher, "generate_within", spy)
    return seen


def test_a_task_with_no_examples_prompts_by_its_schema_and_is_never_sure(engine):
    answer = engine.tasks.open("mail", schema=SCHEMA).answer("Where is my parcel?")
    assert answer.values["topic"] in ("billing", "shipping")
    assert isinstance(answer.values["urgent"], bool)
    assert [(f.source, f.sure, 0 < f.confidence < 1) for f in answer.fields.values()] == [
        ("model", False, True)
    ] * 2


def test_a_generated_field_gets_the_nearest_example_whose_prefix_is_cached(engine, prompts):
    task = engine.tasks.open("mail", instruction="Answer the mail.")
    task.teach(examples := summarised())
    text, values = examples[7]
    first, second = (task.submit(f"{text} {word}").result() for word in ("now", "soon"))
    assert prompts[0] == [
        ("system", "Answer the mail."),
        ("user", text),
        ("assistant", f'{{"reply": "{values["reply"]}"}}'),
        ("user", f"{text} now"),
    ]
    assert [field.source for field in first.answer.fields.values()] == ["learned", "model"]
    assert isinstance(first.answer.values["reply"], str)
    assert second.usage.cached_tokens - first.usage.cached_tokens > len(text) + len(values["reply"])
    assert task.report().fields["reply"].kind == "generated"


def test_a_forgotten_example_leaves_the_prompts_that_showed_it(engine):
    task = engine.tasks.open("mail")
    task.teach([*summarised(), ("Zyxwv qponm wrote", {"reply": "Dear Quixotic friend of ours"}, "ann")])
    task.answer("Zyxwv wrote")
    flush(engine)
    assert any(path.parent.name == "blocks" for path in traces("Quixotic friend"))
    engine.forget("ann")
    assert traces("Quixotic friend") == []


def test_a_text_too_long_to_prompt_with_fails_only_the_generated_field(engine):
    both, alone = engine.tasks.open("both"), engine.tasks.open("alone")
    both.teach(summarised())
    alone.teach([(text, {"reply": values["reply"]}) for text, values in summarised()])
    answer = both.answer(long := f"{texts()[0]} " * 60)
    assert answer.values == {"topic": "billing", "reply": None}
    assert "the context holds 2048" in answer["reply"].problem
    with pytest.raises(RequestError, match="the context holds 2048"):
        alone.answer(long)


def test_few_examples_are_prompted_with_where_that_validates_better(engine, prompts, monkeypatch):
    # One example of each label leaves a read-out nothing to get right, and any fixed guess gets one.
    monkeypatch.setattr(LabelForm, "read", lambda *_: {"label": ("a", 0.5)})
    task = engine.tasks.open("mail")
    task.teach([("first", "a"), ("second", "b"), ("third", "c"), ("fourth", "d")])
    assert len(prompts) <= 4
    report, answer = task.report().fields["label"], task.answer("fifth")
    assert (report.source, answer["label"].source, answer.sure) == ("model", "model", False)
    assert report.accuracy > 0
    assert [content for role, content in prompts[-1] if role == "assistant"] == [*"abcd"]


def test_prompting_is_not_tried_where_it_cannot_win_or_would_cost_much(engine, prompts):
    engine.tasks.open("easy").teach(
        [(f"{letter * 9} {n}", letter.upper() + "1") for letter in "xy" for n in range(6)]
    )
    engine.tasks.open("many").teach([(f"text {n}", "AB"[n % 2]) for n in range(prompting._FEW_EXAMPLES + 1)])
    assert prompts == []


def test_an_embedding_model_says_that_it_cannot_generate_and_goes_by_labels_names():
    with start(scripted_backend(causal=False)) as engine:
        task = engine.tasks.open("mail")
        [note] = task.teach(summarised()).notes
        assert "'reply'" in note
        assert "scripted is an embedding model" in note
        assert task.answer(texts()[0]).values == {"topic": "billing", "reply": None}

        schema = {"properties": {"topic": {"enum": ["aaaa_bbbb", "xxxx_yyyy"]}}}
        answers = list(engine.tasks.open("new", schema=schema).map(["aaa bbb aa", "xxx yyy xx"]))
        assert [(a.text, a["topic"].source, a.sure) for a in answers] == [
            ("aaaa_bbbb", "model", False),
            ("xxxx_yyyy", "model", False),
        ]


def test_the_whole_members_of_an_answer_that_was_cut_short_are_kept():
    assert list(_members('{ "é\\"": [1, {"x": 2}] ,"n": 12')) == [('é"', [1, {"x": 2}], 10, 23)]


@pytest.mark.parametrize("kind", ["encoder", "decoder"])
def test_either_kind_of_embedding_model_learns_from_few_examples_without_a_prompt(tmp_path, kind):
    with Engine(write_embedder(tmp_path, kind), threads=1) as engine:
        [note] = (task := engine.tasks.open("mail")).teach(summarised(12)).notes
        assert "is an embedding model" in note
        assert task.answer(texts()[0])["topic"].source == "learned"
