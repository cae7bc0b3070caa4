import http.client
import json

import numpy as np
import openai
import pytest
from openai.types import CreateEmbeddingResponse

from tests.support.embedders import write_embedder
from tests.support.server import serving, wait_until


@pytest.fixture(scope="module", params=["encoder", "decoder"])
def embedding_server(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("embedding")
    with serving(home, "run", write_embedder(home, request.param), "--ctx", 64) as server:
        yield server


def vectors(server, texts, **fields):
    reply = server.client.embeddings.create(model="", input=texts, **fields)
    return np.array([each.embedding for each in CreateEmbeddingResponse.model_validate(reply.to_dict()).data])


def test_a_vector_depends_on_its_text_alone(embedding_server):
    first, second, again = vectors(embedding_server, ["one text", "another", "one text"])
    assert (
        first.tolist()
        == again.tolist()
        == vectors(embedding_server, "one text", encoding_format="float")[0].tolist()
    )
    assert first @ first == pytest.approx(1, abs=1e-5)
    assert first @ second < 0.999
    [short] = vectors(embedding_server, "one text", dimensions=8)
    assert short == pytest.approx(first[:8] / np.linalg.norm(first[:8]), abs=1e-5)


@pytest.mark.parametrize("count", [512, 513])
@pytest.mark.parametrize("encoding", ["float", "base64"])
def test_a_large_reply_comes_in_parts_and_is_whole(embedding_server, count, encoding):
    def post(texts):
        return embedding_server.http.post(
            "/v1/embeddings", json={"input": texts, "encoding_format": encoding}
        )

    large, small = post((["a", "b", "c"] * count)[:count]), post(["a", "b", "c"])
    assert large.headers["transfer-encoding"] == "chunked"
    assert "content-length" in small.headers
    three = small.json()["data"]
    assert large.json()["data"] == [three[index % 3] | {"index": index} for index in range(count)]
    assert large.json()["usage"]["prompt_tokens"] * 3 == small.json()["usage"]["prompt_tokens"] * count


@pytest.mark.parametrize(
    ("texts", "words"), [("a" * 64, "65 tokens"), ([""], "empty"), ([], "1 to 2048"), ([[1, 2]], "Send text")]
)
def test_what_cannot_be_embedded_is_refused(embedding_server, texts, words):
    with pytest.raises(openai.BadRequestError, match=words):
        vectors(embedding_server, texts)


def test_each_kind_of_model_refuses_the_others_work(embedding_server, server):
    with pytest.raises(openai.BadRequestError, match="can only embed"):
        embedding_server.chat("Hi")
    with pytest.raises(openai.BadRequestError, match="not an embedding model"):
        vectors(server, "Hi")
    assert embedding_server.metric("reame_requests_running") == 0


def test_leaving_stops_a_request(tmp_path, minilm):
    texts = [f"{number} " + "word " * 400 for number in range(2000)]
    with serving(tmp_path, "run", minilm) as server:
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        connection.request("POST", "/v1/embeddings", json.dumps({"input": texts, "service_tier": "flex"}))
        wait_until(lambda: server.metric("reame_requests_running"))
        connection.close()
        wait_until(lambda: server.metric("reame_requests_running") == 0)
        assert vectors(server, "Hi").shape == (1, 384)
        assert server.metric("reame_tokens_computed_total") < 400 * 1000
