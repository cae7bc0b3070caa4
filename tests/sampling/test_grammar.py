import itertools
import re

import pytest

from reame import RequestError, _testing
from reame.request.constraints import Constraints
from tests.support.constraints import ENDS, MARKUP, PIECES, allowed, start, token, write

BYTES = [bytes([byte]) for byte in range(256)]


def accepts(constraint, data):
    taken = len(list(itertools.takewhile(constraint.advance, data)))
    complete = taken == len(data) and 256 in allowed(constraint, 257)
    constraint.rollback(taken)
    return complete


def over_bytes(grammar):
    return start(Constraints(_testing.ScriptedBackend([*BYTES, b""], ends=[256]), None), grammar=grammar)


@pytest.mark.parametrize(
    ("grammar", "pattern"),
    [
        ('root ::= "a" | "ab" | "é😀"', "a|ab|é😀"),
        ('\r\n# Comment with " and {9999}\r\nroot ::= ("a" "b"?)+ # and another\r\n', "(ab?)+"),
        ("root ::= [^aé]{2,3} .", "[^aé]{2,3}."),
        ("root ::= [b-ê]* [a😀]", "[b-ê]*[a😀]"),
        ('root ::= "a" root "b" | ""', "|ab|aabb"),
        ('root ::= item+\nitem ::= "a"* "b"?', "[ab]*"),
        ('root ::= x x\nx ::= "a" | "aa" | ', "a{0,4}"),
    ],
)
def test_a_grammar_accepts_exactly_its_language(grammar, pattern):
    constraint = over_bytes(grammar)
    for size in range(5):
        for text in map("".join, itertools.product("abéè😀", repeat=size)):
            assert accepts(constraint, text.encode()) == bool(re.fullmatch(pattern, text)), text


@pytest.mark.parametrize(
    "data", [b"\x80", b"\xc3", b"\xc3a", b"\xc0\x80", b"\xe0\x80\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"]
)
def test_only_valid_utf8_is_text(data):
    assert not accepts(over_bytes("root ::= .*"), data)


def test_a_character_may_be_begun_only_if_it_can_be_ended():
    constraint = start(grammar='root ::= [éĀ] "a"')
    assert allowed(constraint) == {token("é"), 0xC3, 0xC4}
    assert constraint.advance(0xC3)
    assert allowed(constraint) == {0xA9, PIECES.index(b"\xa9a")}


def test_forced_text_may_be_any_characters_and_need_not_end():
    assert bytes(over_bytes('root ::= "aé日😀" [ab]').forced()) == "aé日😀".encode()
    assert bytes(over_bytes('root ::= "xy" root').forced()).startswith(b"xy" * 16)
    assert over_bytes('root ::= "a"?').forced() == []


def test_rules_may_name_tokens():
    constraint = start(grammar=f'root ::= <[{MARKUP}]> !<[{MARKUP}]>* <[{MARKUP}]> "a"')
    assert allowed(constraint) == {MARKUP}
    assert constraint.advance(MARKUP)
    assert allowed(constraint) == set(range(len(PIECES))) - set(ENDS)
    assert constraint.advance(token("ab")) and constraint.advance(MARKUP)
    assert write(constraint, 0) == "a"


def test_rules_may_name_sets_of_tokens():
    assert allowed(start(grammar="root ::= <[1,2]> | <[1,3]> | <[1,4]> | <[1,5-6]>")) == {1, 2, 3, 4, 5, 6}


@pytest.mark.parametrize(
    ("grammar", "words"),
    [
        ('answer ::= "a"', "no rule named 'root'"),
        ("# nothing", "no rule named 'root'"),
        ("root ::= word", "'word' is not defined"),
        ('root ::= root "a" | "a"', "'root' leads to left recursion"),
        ("root ::= root", "left recursion"),
        ('root ::= gap root "a" | "b"\ngap ::= none\nnone ::= ""', "left recursion"),
        ('root = "a"\nsecond ::= "b"', 'expecting ::= at = "a".'),
        ('root ::= ("a"', "expecting ')' at the end"),
        ('root ::= "a', "end of input"),
        ('root ::= "\\é"', "unknown escape"),
        ('root ::= "a"\0 "b"', "NUL"),
        ('root ::= "\ud800"', "unicode"),
        ('root ::= "a"{0,2001}', "2000 at most"),
        ('root ::= "' + "a" * 1000 + '"{2000}', "too large"),
        ("root ::= <[99999]>", "no token 99999"),
        ("root ::= " + "(" * 999 + ")" * 999, "depth"),
        ("root ::= [z-a]", "no token for"),
        ("", "at least 1 character"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_grammar_is_refused_with_the_reason_and_nothing_is_printed(grammar, words, capfd):
    with pytest.raises(RequestError) as refused:
        start(grammar=grammar)
    assert refused.value.param == "grammar"
    assert words in str(refused.value)
    assert capfd.readouterr() == ("", "")


def test_a_grammar_whose_readings_double_with_each_character_fails_and_does_not_hang():
    constraint = over_bytes('root ::= "a" root "b" | "a" root "c" | "d"')
    with pytest.raises(RuntimeError, match="too ambiguous"):
        accepts(constraint, b"a" * 64)
