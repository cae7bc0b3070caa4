import itertools
import json
import random
import re

import pytest

from benchmarks.errors import RaceError
from benchmarks.texts.documents import document
from benchmarks.texts.phrases import fill
from benchmarks.texts.receipts import receipt
from benchmarks.texts.tickets import EXTRACTION_RULES, ticket
from benchmarks.workloads import WORKLOADS, Dealer, scripts


def prompts(workload, seed=0, rounds=1, scale=1):
    dealt = itertools.islice(scripts(workload, seed, scale), rounds)
    return [prompt for script in dealt for leg in script for prompt in leg.prompts]


@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_seed_decides_the_prompts(workload):
    assert prompts(workload, seed=1) == prompts(workload, seed=1)
    assert prompts(workload, seed=1) != prompts(workload, seed=2)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_no_prompt_comes_twice_in_a_long_race(workload):
    asked = [prompt.messages[-1] for prompt in prompts(workload, rounds=5, scale=25)]
    assert len(set(asked)) == len(asked) >= 125


@pytest.mark.parametrize("workload", WORKLOADS)
def test_no_template_syntax_reaches_a_server(workload):
    for prompt in prompts(workload, rounds=5, scale=5):
        assert not re.search(r"[][{}|]|<\d", prompt.messages[-1][1])


def test_running_out_of_prompts_is_an_error_rather_than_a_repeat():
    with pytest.raises(RaceError, match="ran out"):
        Dealer("seed", scale=1).deal(3, lambda rng: rng.choice("ab"), max_tokens=1)


def test_extractions_share_their_examples_within_a_round_only():
    prefixes = [prompt.messages[:-1] for prompt in prompts("extraction", rounds=2)]
    assert [len(list(run)) for _, run in itertools.groupby(prefixes)] == [8, 8]


def test_the_examples_obey_the_rules_and_agree_with_their_text():
    rng = random.Random(0)
    for example in (ticket(rng) for _ in range(100)):
        record = json.loads(json.dumps(example.record))
        assert list(record) == re.findall(r"^- (\w+):", EXTRACTION_RULES, re.MULTILINE)
        assert all(record[key] in example.text for key in ("customer", "city", "order_id", "product"))
        assert f"${record['total']:.2f}" in example.text


def test_a_receipts_fields_stand_in_its_text():
    rng = random.Random(0)
    for example in (receipt(rng) for _ in range(100)):
        assert all(value in example.text.replace("\n", " ") for value in example.record.values())


def test_a_prefill_shares_no_message_with_another_and_asks_for_one_token():
    asked = prompts("prefill-512", rounds=5)
    messages = [message for prompt in asked for message in prompt.messages]
    assert len(set(messages)) == len(messages)
    assert {prompt.max_tokens for prompt in asked} == {1}


def test_questions_after_the_restart_are_about_the_documents_from_before():
    script = next(scripts("documents", seed=0))
    texts = [[p.messages[-1][1].partition("Question:")[0] for p in leg.prompts] for leg in script]
    assert [leg.after_restart for leg in script] == [False, False, True]
    assert texts[0] == texts[2]
    assert len(set(texts[0])) == 2


def test_a_question_is_about_a_facility_that_the_document_describes():
    report = document(random.Random(0))
    facilities = [paragraph.splitlines()[0].lower() for paragraph in report.text.split("\n\n")[1:]]
    assert all(any(facility in question for facility in facilities) for question in report.questions)


def test_a_template_yields_every_reading_and_leaves_fields_as_they_are():
    rng = random.Random(0)
    readings = {fill(rng, "[a|b[c|<1-2>]] {x}", x="[y|z]") for _ in range(100)}
    assert readings == {"a [y|z]", "bc [y|z]", "b1 [y|z]", "b2 [y|z]"}
