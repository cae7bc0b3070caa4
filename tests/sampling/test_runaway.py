import json

import jsonschema
import pytest

from tests.support.constraints import ENDS, PIECES, allowed, start, token


def obsessed(schema, opening, loop, limit=6000):
    """What a model writes that would repeat `loop` for ever, and that otherwise takes any way out."""
    constraint, text, place = start(schema=schema), "", 0
    while len(text) < len(opening):
        while forced := constraint.forced():
            assert constraint.advance(forced[0])
            text += PIECES[forced[0]].decode()
        if len(text) < len(opening):
            assert constraint.advance(token(opening[len(text)]))
            text += opening[len(text)]
    while not constraint.finished():
        choices = allowed(constraint)
        wanted = token(loop[place % len(loop)])
        assert constraint.advance(wanted) == (wanted in choices)
        if wanted in choices:
            text, place = text + loop[place % len(loop)], place + 1
        elif ENDS[0] in choices:
            break
        else:
            way_out = min(choices, key=lambda each: (PIECES[each] not in (b"}", b"]", b'"'), each))
            assert constraint.advance(way_out)
            text += PIECES[way_out].decode()
        assert len(text) < limit
    jsonschema.validate(parsed := json.loads(text), schema)
    return parsed


@pytest.mark.parametrize(
    ("schema", "opening", "loop", "value"),
    [
        ({"type": "number"}, "15.4", "0", 15.4),
        ({"type": "integer"}, "1", "0", 10**19),
        ({"type": "number"}, "1e", "9", 1e99),
        ({"type": "number", "exclusiveMinimum": 2.5}, "2.5", "0", 2.50000000000001),
        ({"type": "number", "exclusiveMaximum": 2.5}, "2.4", "9", 2.49999999999999),
        ({"enum": [3.141592653589793, 3.141592653589796]}, "3.14159265358979", "3", 3.141592653589793),
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_a_number_ends_while_it_still_fits_its_schema_once_parsed(schema, opening, loop, value, nested):
    if nested:
        schema, opening, value = {"type": "array", "items": schema}, f"[{opening}", [value]
    assert obsessed(schema, opening, loop) == value


@pytest.mark.parametrize(
    ("keyword", "text"), [("exclusiveMinimum", f"{10**16}.1"), ("exclusiveMaximum", f"{10**16 - 1}.9")]
)
def test_a_number_by_a_huge_bound_does_not_parse_as_that_bound(keyword, text):
    constraint = start(schema={"type": "number", keyword: 1e16})
    assert float(text) == 1e16
    assert not all(constraint.advance(token(each)) for each in text)


def test_digits_in_a_string_are_no_number():
    assert obsessed({"type": "string", "maxLength": 40}, '"', "1") == "1" * 40


@pytest.mark.parametrize("loop", ["x", "and so on, ", "\\n", '\\"'])
def test_a_string_that_loops_is_closed(loop):
    assert 100 < len(obsessed({"type": "string"}, '"', loop)) < 300


@pytest.mark.parametrize("item", ["0", '"a, b"', "[1, 2]"])
def test_a_list_that_loops_is_closed_after_a_whole_item(item):
    items = obsessed({"type": "array"}, "[", f"{item}, ")
    assert 12 <= len(items) < 100
    assert items == [json.loads(item)] * len(items)


def test_a_loop_goes_on_as_long_as_the_schema_demands():
    assert obsessed({"type": "array", "items": {"type": "integer"}, "minItems": 200}, "[", "0, ") == [0] * 200


def test_digits_that_were_taken_back_do_not_count():
    constraint = start(schema={"type": "number"})
    assert all(constraint.advance(token(each)) for each in "1." + "0" * 14)
    assert not constraint.advance(token("0"))
    constraint.rollback(1)
    assert constraint.advance(token("0"))
