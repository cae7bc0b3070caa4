"""What the engine relies on, from a schema and from a grammar alike."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from reame import _native
from reame.request.constraints import Constraints
from tests.support.constraints import ENDS, MARKUP, PIECES, allowed, backend, closed, start, token, write

PERSON = closed(name={"type": "string", "maxLength": 5}, age={"type": "integer"})
PERSON_GBNF = r'root ::= "{\"name\": \"" [^"]{0,5} "\", \"age\": " "-"? [0-9]+ "}"'
PEOPLE = [{"schema": PERSON}, {"grammar": PERSON_GBNF}]
LANGUAGES = [
    *PEOPLE,
    {"schema": {"type": "array"}},
    {"schema": {"type": "number"}},
    {"grammar": 'root ::= ("(" root ")" | "abc" | [é-ü])*'},
]


def advancing(constraint, tokens, ends=()):
    """Those that `advance` takes. Greedy sampling asks it first, so it must agree with the mask."""
    taken = set()
    for each in tokens:
        if constraint.advance(each):
            taken.add(each)
            constraint.rollback(each not in ends)
    return taken


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("seed", range(3))
def test_advance_agrees_with_the_mask_and_rejected_drafts_leave_no_trace(language, seed):
    chance = random.Random(seed)
    drafting, plain = start(**language), start(**language)
    for _ in range(25):
        length = 0
        while length < 6 and (choices := sorted(allowed(drafting) - set(ENDS))):
            assert drafting.advance(chance.choice(choices))
            length += 1
        drafting.rollback(length)

        mask = allowed(plain)
        assert (allowed(drafting), drafting.forced()) == (mask, plain.forced())
        assert drafting.finished() == plain.finished() == (mask == set(ENDS))
        assert MARKUP not in mask
        assert advancing(drafting, range(-1, len(PIECES) + 1), ENDS) == mask
        if plain.finished():
            break
        choice = chance.choice(sorted(mask - set(ENDS)))
        assert drafting.advance(choice) and plain.advance(choice)


@pytest.mark.parametrize("language", PEOPLE)
def test_forced_text_stops_short_of_a_token_that_could_grow(language):
    constraint = start(**language)

    def feed(*pieces):
        assert all(constraint.advance(token(piece)) for piece in pieces)

    assert constraint.forced()[:3] == [token(piece) for piece in ('{"', "name", '":')]
    feed('{"', "name", '":', ' "')
    assert constraint.forced() == []
    feed("ab", '",')
    # The last space is forced too, but " -" is one token.
    assert constraint.forced() == [token(piece) for piece in (' "', "age", '":')]
    feed(' "', "age", '":')
    assert allowed(constraint) == {token(" "), token(" -")}
    feed(" ", "7")
    assert not constraint.finished()
    feed("}")
    assert constraint.finished()


@pytest.mark.parametrize("language", [{"schema": {"type": "integer"}}, {"grammar": "root ::= [0-9]+"}])
def test_every_end_token_may_come_exactly_where_the_text_is_complete(language):
    constraint = start(**language)
    assert not allowed(constraint) & set(ENDS)
    assert constraint.advance(token("4"))
    assert allowed(constraint) == {*map(token, "0123456789"), *ENDS}
    assert not constraint.finished()
    assert constraint.advance(ENDS[1])


@pytest.mark.parametrize("language", PEOPLE)
def test_threads_share_what_is_compiled_and_not_where_they_are(language):
    shared = Constraints(backend(), None)
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda seed: write(start(shared, **language), seed), range(16)))
    assert texts == [write(start(**language), seed) for seed in range(16)]


@pytest.mark.parametrize("language", PEOPLE)
def test_forced_text_is_in_the_models_own_tokens(language, smollm2):
    model = _native.Model(str(smollm2), use_mmap=True)
    tokenizer = _native.Tokenizer(model)
    real = _native.LlamaBackend(model, cells=256)
    constraint = start(Constraints(real, tokenizer), **language)
    tokens = tokenizer.encode('{"name": "Zoë", "age": 31}')
    foreseen = set()
    for at, each in enumerate(tokens):
        assert advancing(constraint, range(real.vocabulary_size)) == allowed(constraint, real.vocabulary_size)
        forced = constraint.forced()
        assert forced == tokens[at : at + len(forced)]
        foreseen.update(range(at, at + len(forced)))
        assert constraint.advance(each)
    assert constraint.finished()
    assert len(foreseen) >= 6
