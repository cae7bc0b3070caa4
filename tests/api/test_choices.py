import pytest

import reame
from tests.support.scripted import cold_reply, scripted_backend, scripted_engine

PROMPT = "A long enough prompt, which every choice has in common with the others."


def texts(generations):
    return [generation.result().text for generation in generations]


@pytest.mark.parametrize("rewinds", [True, False])
@pytest.mark.parametrize("cache_prompt", [True, False])
def test_choices_share_one_prefill_and_repeat_under_a_seed(cache_prompt, rewinds):
    backend = scripted_backend(rewinds=rewinds)
    asked = {"max_tokens": 10, "seed": 7, "cache_prompt": cache_prompt}
    with scripted_engine(backend, replay=False, speculation="off") as engine:
        cold = texts(engine.choices(PROMPT, 3, **asked))
        assert engine.stats().tokens_computed <= len(PROMPT) + 2
        assert cache_prompt or backend.used_cells == 0
        assert texts(engine.choices(PROMPT, 3, **asked)) == cold
    assert len(set(cold)) == 3
    assert cold[0] == cold_reply(PROMPT, max_tokens=10, seed=7).text


def test_each_choice_obeys_a_grammar_of_its_own():
    with scripted_engine() as engine:
        answers = texts(engine.choices(PROMPT, 40, grammar="root ::= [a-z]{3}", seed=0))
    assert {len(answer) for answer in answers} == {3}
    assert len(set(answers)) > 1


@pytest.mark.parametrize("asked", [{"n": 0}, {"n": 129}, {"n": 30, "conclave": 5}, {"n": 2, "session": "s"}])
def test_too_many_choices_are_refused(asked):
    with scripted_engine() as engine, pytest.raises(reame.RequestError) as refusal:
        engine.choices(PROMPT, **asked)
    assert refusal.value.param == "n"
