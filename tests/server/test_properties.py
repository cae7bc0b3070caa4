"""Seeded properties of requests and of streams."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reame import _testing
from reame.protocol.requests import ChatRequest, CompletionRequest
from reame.protocol.response_request import ResponseRequest
from reame.reply import Piece
from tests.support.chats import CLOCK, QUESTION
from tests.support.hosted import hosting
from tests.support.scripted import scripted_backend, scripted_engine

seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))

TEXT = st.text("ab é🌍語\n", max_size=12)
LEAVES = st.none() | st.booleans() | st.integers(-2, 4) | st.integers() | st.floats(-2, 2) | TEXT
WORDS = st.sampled_from(
    ["type", "name", "function", "role", "content", "text", "user", "required", "schema", "$ref"]
)
VALUES = st.recursive(
    LEAVES | WORDS | st.sampled_from([[CLOCK], CLOCK, QUESTION, {"type": "json_object"}]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REAME_HOME", str(tmp_path_factory.mktemp("properties")))
        with scripted_engine(scripted_backend(cells=256)) as engine, hosting(engine) as server:
            yield server


@pytest.mark.parametrize(
    ("path", "kind", "base"),
    [
        ("/v1/chat/completions", ChatRequest, {"messages": QUESTION, "max_tokens": 3}),
        ("/v1/completions", CompletionRequest, {"prompt": "abc", "max_tokens": 3}),
        ("/v1/responses", ResponseRequest, {"input": "abc", "max_output_tokens": 3}),
    ],
)
@settings(seeded, max_examples=400)
@given(data=st.data())
def test_any_request_is_answered_or_refused_in_openais_shape(scripted, path, kind, base, data):
    fields = data.draw(
        st.dictionaries(st.sampled_from(sorted(kind.model_fields)), VALUES, min_size=1, max_size=2)
    )
    reply = scripted.http.post(path, json=base | fields)
    assert reply.status_code in (200, 400, 404), reply.text
    if reply.is_success:
        assert '"error":{' not in reply.text
    else:
        assert reply.json()["error"]["type"] == "invalid_request_error"


@settings(seeded, max_examples=150)
@given(
    text=TEXT.filter(bool),
    stops=st.lists(st.text("ab é🌍", min_size=1, max_size=3), max_size=3),
    data=st.data(),
)
def test_pieces_join_to_the_whole_under_any_tokenisation_and_stops(text, stops, data):
    raw = text.encode()
    cuts = sorted({0, len(raw), *data.draw(st.sets(st.integers(0, len(raw))))})
    pieces = [raw[begin:end] for begin, end in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
    limit = data.draw(st.integers(1, len(pieces)))
    backend = _testing.ScriptedBackend([*pieces, b"!"], script=[0, *range(len(pieces))])
    options = {"stop": stops, "max_tokens": limit, "temperature": 0, "cache_prompt": False}
    with scripted_engine(backend, cache_mb=0) as engine:
        streamed = Piece.join(list(engine.stream([0], **options).pieces()))
        whole = engine.complete([0], **options)

    said = b"".join(pieces[:limit])
    found = [(at + len(stop), at) for stop in map(str.encode, stops) if (at := said.find(stop)) >= 0]
    assert streamed.text == whole.text == said[: min(found)[1] if found else None].decode(errors="replace")
    assert whole.finish_reason == ("stop" if found else "length")
