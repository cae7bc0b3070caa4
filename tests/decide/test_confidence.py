import math

import pytest

from reame.decide.confidence import confidences
from reame.request import logprobs
from tests.support.constraints import closed
from tests.support.scripted import scripted_backend, scripted_engine

SCHEMA = closed(urgent={"type": "boolean"}, team={"enum": ["a", "b"]})


def rated(*tokens, fields=()):
    """A token is its text, or a dict of its rivals' chances that starts with its own."""
    rows = [token if isinstance(token, dict) else {token: 1} for token in tokens]
    pieces = ["\0", *{piece for row in rows for piece in row}]
    padded = [[*row.items(), ("\0", 1e-9)][:2] for row in rows]
    ids = [[pieces.index(piece) for piece, _ in row] for row in padded]
    values = [[math.log(chance) for _, chance in row] for row in padded]
    scores = logprobs.from_lists([row[0] for row in ids], [row[0] for row in values], ids, values)
    text = "".join(row[0][0] for row in padded)
    return confidences(text, scores, lambda token: pieces[token].encode(), fields)


def test_a_value_is_as_likely_as_its_tokens_and_what_the_schema_forces_does_not_count():
    found = rated(
        {'{"': 0.1},
        {"a": 0.1},
        '":',
        {' "': 0.1},
        {"é": 0.5},
        {"x": 0.8},
        '",',
        ' "b":',
        {" tr": 0.7},
        {"ue": 0.1},
        "}",
    )
    assert found == {"a": 0.4, "b": 0.7}


def test_other_ways_to_end_a_value_count_for_it_and_ways_to_go_on_against_it():
    assert rated('{"a": "', "x", {'"}': 0.5, '",': 0.4}) == {"a": 0.9}
    assert rated('{"a": ', "1", {"}": 0.5, ",": 0.4}) == {"a": 0.9}
    assert rated('{"a": ', "1", {"}": 0.5, "0": 0.4}) == {"a": 0.5}


def test_the_chance_of_null_counts_against_any_other_value():
    assert rated('{"a":', {" ": 0.6, " null": 0.4}, "1", "}") == {"a": 0.6}
    assert rated('{"a":', {" null": 0.6, " ": 0.4}, "}") == {"a": 0.6}


def test_a_list_covers_its_items_and_its_length():
    found = rated('{"a": [{"n": ', {"1": 0.5}, "}", {",": 0.8}, ' {"n": ', "2", "}", {"]": 0.5}, ', "b": {}}')
    assert found == {"a": 0.2, "a[0]": 0.5, "a[0].n": 0.5, "a[1]": 1, "a[1].n": 1, "b": 1}


def test_a_field_that_is_left_out_is_as_likely_as_passing_over_it():
    found = rated('{"', {"b": 0.3}, '": ', "true", {"}": 0.6}, fields="abcd")
    assert found == {"a": 0.3, "b": 1, "c": 0.6, "d": 0.6}
    assert rated("{", {"}": 0.2}, fields="a") == {"a": 0.2}


def test_an_engine_rates_the_fields_that_its_answer_leaves_out():
    schema = SCHEMA | {"required": []}
    with scripted_engine(scripted_backend(script=[*b"Row{}"])) as engine:
        reply = engine.complete("Row", schema=schema, temperature=0)
    assert (reply.text, list(reply.confidences)) == ("{}", ["urgent", "team"])


def test_an_answer_that_is_no_object_is_rated_whole_and_one_that_is_cut_not_at_all():
    assert rated("[", {"1": 0.5}, "]") == {"output": 0.5, "[0]": 0.5}
    assert rated({"7": 0.5}) == {"output": 0.5}
    assert rated('{"a": ', "1") == {}


@pytest.mark.parametrize("options", [{}, {"logprobs": 2}, {"conclave": 3}])
def test_every_field_has_the_same_confidence_streamed_whole_and_replayed(options):
    options |= {"schema": SCHEMA, "temperature": 0}
    with scripted_engine() as engine:
        streamed = engine.stream("Row", cache_prompt=False, **options).result()
        whole, replayed = (engine.complete("Row", **options) for _ in range(2))
    assert replayed.timings.replayed
    assert streamed.confidences == whole.confidences == replayed.confidences
    assert list(whole.confidences) == ["urgent", "team"]
    assert (whole.logprobs and whole.logprobs.top_tokens.shape[1]) == options.get("logprobs")
