from hypothesis import given, settings
from hypothesis import strategies as st

from reame import _native, _testing
from tests.support.stepping import Stepper

words = st.text("ab", min_size=1, max_size=4)


def generate(pieces, stops=(), *, drafts=False, ignore_eos=False, **vocabulary):
    """Makes the model say `pieces`, after a prompt that lets them all be drafted."""
    said = list(range(len(pieces)))
    prompt = [*said, len(pieces), *said, len(pieces)]
    backend = _testing.ScriptedBackend([*pieces, "!"], script=[*prompt, *said], **vocabulary)
    stepper = Stepper(backend)
    sources = [_native.LookupSource()] if drafts else []
    finished = stepper.run(
        prompt, len(said), stops=stops, stream=True, sources=sources, ignore_eos=ignore_eos
    )
    return stepper.chunks[finished.id], finished.reason.name


@settings(deadline=None)
@given(st.lists(words, min_size=1, max_size=12), st.lists(words, max_size=3), st.booleans())
def test_text_ends_before_the_first_stop_however_it_is_split_or_drafted(pieces, stops, drafts):
    text = "".join(pieces)
    found = [(text.find(stop) + len(stop), text.find(stop)) for stop in stops if stop in text]
    expected = (text[: min(found)[1]], "stop") if found else (text, "length")
    chunks, reason = generate(pieces, stops, drafts=drafts)
    assert (b"".join(chunks).decode(), reason) == expected


def test_only_what_may_begin_a_stop_is_held_back():
    assert generate(["one E", "N", "ough", "E"], ["END"]) == ([b"one ", b"ENough", b"E"], "length")


def test_a_control_token_shows_no_text_but_can_be_a_stop():
    assert generate(["a", "<fim>", "b"], controls=[1]) == ([b"a", b"b"], "length")
    assert generate(["a", "<fim>", "b"], ["<fim>"], controls=[1]) == ([b"a", b""], "stop")


def test_an_end_token_stops_unless_it_is_ignored():
    assert generate(["a", "</s>", "b"], ends=[1]) == ([b"a", b""], "stop")
    assert generate(["a", "</s>", "b"], ends=[1], ignore_eos=True) == ([b"a", b"b"], "length")
