from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reame.decide.conclave import Conclave, candidates
from reame.decide.prose import ProseReader
from reame.decide.results import of_json
from reame.reply import Piece, Reply, Vote
from reame.request.options import Options
from reame.request.prompts import Encoded
from reame.runtime.computation import free_of_cost
from reame.runtime.submission import Submission
from tests.support.scripted import cold_reply, scripted_backend, scripted_engine

PROMPT = "A question that is long enough to be worth sharing between the candidates?"
DIGIT = 'root ::= [a-z]{0,12} " " [12]'


def conclave_of(count, question="", **options):
    return Conclave(Options.parse(options | {"conclave": count}), question)


def said(*texts):
    accounts = free_of_cost(Submission(prompt=Encoded([1]), options=Options(), max_tokens=9, access=None), 0)
    return [text and Reply.of(Piece(text), list(text.encode()), "stop", *accounts) for text in texts]


def agree(one, other, question=""):
    return conclave_of(2, question).conclude(said(one, other)).vote.consensus == 2


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("First 3, so the total is 1,200.0.", "1200"),
        ("$1200", "1200"),
        ("It fell to -007.50 degrees", "-7.5"),
        ("-0.0", "0"),
        ("about .5", "0.5"),
        ("100", "100"),
        ("1,5", "1.5"),
        ("2.5 million", "2500000"),
        ("It is 12. Done", "12"),
        ("12 * 14 = 168. There are **168** bottles in 14 crates.", "168"),
        ("  Yes, PARIS! ", "yes paris"),
    ],
)
def test_a_question_for_a_number_has_that_number_as_its_result(text, result):
    assert ProseReader("A crate holds 12. How many are in 14 crates?").result(text).value == result


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Approve order 125", "Reject order 125"),
        ("Approve it. The total is 125.", "Reject it. The total is 125."),
        ("I approve, since the total is 125", "I reject, since the total is 125"),
    ],
)
def test_a_number_that_is_only_mentioned_is_not_the_result(one, other):
    assert not agree(one, other, "What shall we do with this order?")


@pytest.mark.parametrize("question", ["", "How much is it, or when?"])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2024-03-05", "2023-11-05"),
        ("It is 5 March 2024.", "It is 6 April 2024."),
        ("1,5", "2,5"),
        ("1 500", "2 500"),
        ("9:30", "10:30"),
        ("1/4", "3/4"),
        ("1.2.3", "2.2.3"),
        ("5 EUR", "$5"),
        ("5 million", "5 billion"),
        ("-5", "5"),
        ("Yes, it is 5.", "No, it is 5."),
        ("It is 5", "It isn't 5"),
    ],
)
def test_dates_and_amounts_are_compared_whole(one, other, question):
    assert not agree(one, other, question)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2024-03-05", "The date is March 5th, 2024."),
        ("1,5", "1.50"),
        ("RM 15.40", "15.4"),
        ("168", "Twelve in each, so 12 * 14 = 168 bottles."),
        ("The answer is 7.", "There are 7 apples"),
    ],
)
def test_a_result_agrees_however_it_is_spelt(one, other):
    assert agree(one, other)


@pytest.mark.parametrize(
    ("question", "one", "other"),
    [
        ("How much do we owe, and is it in order?", "Approve order 125", "Reject order 125"),
        ("How much do we owe?", "Pay order 125", "Hold order 125"),
        (
            "What should we do about the total of 100 + 25?",
            "Ship it, as 100 + 25 = 125",
            "Hold it, as it = 125",
        ),
        ("Review this.", "100 + 25 = 125. Ship it.", "100 + 25 = 125. Hold it."),
        ("Review this.", "125 paid", "125 owed"),
        ("Who is older?", "Alice is 12", "Bob is 12"),
        ("Sum this up.\nWe convert vans.\nSales rose.\nMore follows.", "Good year, 2024", "Bad year, 2024"),
        ("When is it due?", "March 5", "April 5"),
        ("When is it due?", "In March 2024", "In May 2024"),
        ("When is it due?", "05/03/2024", "03/05/2024"),
        ("When is it due?", "2024-03-05 at 9:30", "2023-11-05 at 9:30"),
        ("When is it due?", "2024-03-05T09:30", "2023-11-05T09:30"),
        ("When is it due?", "Monday at 9", "Friday at 9"),
        ("How long is 30 minutes more?", "2 hours 30 minutes", "3 hours 30 minutes"),
        ("How tall is she?", "5 feet 3 inches", "6 feet 3 inches"),
        ("How much flour?", "1 1/2 cups", "2 1/2 cups"),
        ("How much flour?", "\\frac{1}{4}", "\\frac{3}{4}"),
        ("How many cells?", "1.5e6", "2.5e6"),
        ("How many of each?", "3 apples and 5 pears", "4 apples and 5 pears"),
        ("Solve it.", "x = 2, y = 5", "x = 3, y = 5"),
        ("Solve it.", "x > 5", "x < 5"),
        ("How much did she make?", "A profit of $20", "A loss of $20"),
        ("Grade it.", "A+", "A-"),
        ("What shall we do?", "Refund $5 to her now", "Refund €5 to her now"),
    ],
)
def test_answers_that_end_on_one_number_may_still_differ(question, one, other):
    assert not agree(one, other, question)
    assert agree(one, one, question)


@pytest.mark.parametrize(
    "question",
    [
        "A crate holds 12. How many are in 14 crates? Can you show your work?",
        "A crate holds 12. Find the number of bottles in 14 crates.",
        "Una cassa ne ha 12. Quante ce ne sono in 14?",
        "A crate holds 12. What is the content of 14 crates?",
    ],
)
@pytest.mark.parametrize(
    "answer",
    [
        "The correct answer is 168.",
        "12*14=168",
        "Step 1: 12 * 14 = 168.\nStep 2: For 14 crates, 168 bottles are what she needs.",
        "We multiply.\n**Answer:**\n168",
        "Multiply 12 and 14.\n#### 168",
        "Thus it is $\\boxed{168}$. I hope that helps!",
    ],
)
def test_sums_that_end_on_one_number_agree(question, answer):
    assert agree(answer, "168", question)
    assert not agree(answer, answer.replace("168", "186"), question)


def test_a_bare_number_does_not_make_two_units_agree():
    assert conclave_of(3).conclude(said("5", "5 m", "5 km")).vote.consensus == 2


def test_json_is_compared_by_value():
    assert of_json('{"b": 1.0, "a": "\\u00e9"}') == of_json('{"a":"é","b":1}')
    assert of_json('{"a": 1, "b": 2}') != of_json('{"a": 2, "b": 2}')


def test_the_first_candidate_is_untouched_and_the_others_are_warmer_and_repeatable():
    first, *others = candidates(asked := Options(temperature=0, conclave=5))
    assert first is asked
    assert all(each.temperature > 0 and each.deterministic for each in others)
    assert len({each.seed for each in others}) == 4
    assert not any(each.deterministic for each in candidates(Options(conclave=3)))


def test_the_rest_may_stop_only_once_there_is_a_majority():
    conclave = conclave_of(5, temperature=0)
    assert conclave.enough(said("7", "7.0", "8", None, None)) is None
    assert conclave.enough(said("7", "7.0", "8", "so 7", None)) == len("so 7")
    assert conclave_of(3).enough(said("7", "7", None)) == 0


def test_answers_that_were_cut_short_vote_only_when_all_were():
    conclave = conclave_of(3, "How many?", temperature=0)
    cut = [
        replace(reply, finish_reason="length")
        for reply in said("12 times 1", "so, 12 times 1", "12 times 14")
    ]
    assert conclave.enough([*cut[:2], None]) is None
    winner = conclave.conclude([*cut[:2], *said("168")])
    assert (winner.text, winner.vote.consensus, winner.vote.counted) == ("168", 1, 1)
    assert conclave.conclude(cut).text == "12 times 1"


def test_prose_falls_back_on_the_medoid():
    replies = said("cats purr", "cats and dogs play", "dogs play outside")
    assert conclave_of(3).conclude(replies).text == "cats and dogs play"


def test_under_a_schema_agreement_is_given_field_by_field():
    replies = said(
        '{"a": 1, "b": "x"}', '{"a": 1, "b": "yy"}', '{"a": 1, "b": "yy"}', '{"a": 1, "b": "zz"}', '{"a'
    )
    winner = conclave_of(5, schema={"type": "object"}).conclude(replies)
    assert winner.vote == Vote(consensus=2, of=5, counted=5, fields={"a": 4, "b": 2})


@given(st.lists(st.from_regex(r"x{0,4} [12]", fullmatch=True), min_size=2, max_size=7), st.randoms())
def test_the_outcome_does_not_depend_on_who_finishes_first(texts, random):
    conclave, replies = conclave_of(len(texts), temperature=0), said(*texts)
    seen = [None] * len(texts)
    for index in random.sample(range(len(texts)), len(texts)):
        limit = conclave.enough(seen)
        too_long = limit is not None and len(texts[index]) > limit
        seen[index] = replace(replies[index], finish_reason="cancelled") if too_long else replies[index]
    assert conclave.conclude(seen) == conclave.conclude(replies)


@pytest.mark.parametrize("rewinds", [True, False])
def test_candidates_share_a_prefill_and_their_passes_on_a_single_seat(rewinds):
    backend = scripted_backend(rewinds=rewinds)
    with scripted_engine(backend, parallel=1, speculation="off") as engine:
        reply = engine.complete(
            PROMPT,
            temperature=0,
            max_tokens=200,
            conclave=5,
            grammar="root ::= [a-z]{300}",
            cache_prompt=False,
        )
    assert reply.timings.prompt_n <= len(PROMPT) + 5
    assert (reply.usage.prompt_tokens, reply.usage.cached_tokens) == (len(PROMPT), 0)
    assert reply.usage.completion_tokens == 5 * 200
    assert 5 in backend.passes


def test_a_majority_stops_the_rest():
    # The first candidate is greedy, and so never leaves the loop that the others do.
    grammar = 'root ::= "a"* "=7"'
    asked = {"temperature": 0, "max_tokens": 50_000, "grammar": grammar}
    backend = scripted_backend(cells=100_000, script=[ord("a")] * 60_000)
    [[logits]] = [backend.run([(1, 0, 0, True)])]
    backend.truncate(0, 0)
    nearly = float(logits[ord("a")] - logits[ord("=")]) - 3
    with scripted_engine(backend, speculation="off") as engine:
        reply = engine.complete("?", conclave=3, logit_bias={ord("="): nearly}, **asked)
    assert (reply.vote.consensus, reply.vote.of, reply.text[-1]) == (2, 3, "7")
    assert reply.usage.completion_tokens < 40_000


def test_the_same_conclave_gives_the_same_answer_cold_drafted_and_replayed():
    asked = {"temperature": 0, "conclave": 5, "grammar": DIGIT, "logprobs": 1}
    cold = cold_reply(PROMPT, **asked)
    with scripted_engine() as engine:
        streamed = engine.stream(PROMPT, **asked)
        assert "".join(streamed) == cold.text
        again = engine.complete(PROMPT, **asked)
    assert again.timings.replayed
    assert (
        (again.piece, again.vote)
        == (cold.piece, cold.vote)
        == (streamed.result().piece, streamed.result().vote)
    )


def test_candidates_draft_from_one_another():
    with scripted_engine(scripted_backend(memory=1), speculation_mode="lookup") as engine:
        engine.complete("?", temperature=0, max_tokens=100, conclave=4)
        assert engine.stats().drafts["sibling"].accepted > 0


def test_a_session_goes_on_from_the_winner_and_cancelling_stops_every_candidate():
    with scripted_engine(scripted_backend(cells=1_000_000)) as engine:
        session = engine.sessions.create().id
        reply = engine.chat([{"role": "user", "content": "Hi"}], conclave=3, grammar=DIGIT, session=session)
        assert engine.sessions.get(session).messages[-1]["content"] == reply.text

        endless = engine.submit(PROMPT, conclave=3)
        endless.cancel()
        assert endless.result().finish_reason == "cancelled"
        assert engine.stats().requests_running == 0
