import httpx
import pytest
from openai.types import ErrorObject, Model

from reame.protocol.wire import MOST_BODY_BYTES


def error_of(response, status):
    assert response.status_code == status
    return ErrorObject.model_validate(response.json()["error"])


def test_the_model_is_listed_and_answers_to_any_name(server):
    [model] = server.client.models.list()
    assert Model.model_validate(model.to_dict()).max_model_len == 4096
    assert server.client.models.retrieve("some/name") == model
    assert server.client.completions.create(model="other", prompt="Hi", max_tokens=1).model == model.id


def test_health_needs_no_key(server):
    assert httpx.get(f"{server.url}/health", trust_env=False).json() == {"status": "ok"}


@pytest.mark.parametrize(
    "path", ["/v1/models", "/metrics", "/v1/chat/completions", "/health/more", "/nothing"]
)
def test_everything_else_needs_the_key(server, path):
    key = server.api_key.encode()
    for header in (b"", b"Bearer", b"Bearer " + key[:-1], b"Bearer " + key + b"\xe9", b"Basic " + key, key):
        response = server.http.get(path, headers={"Authorization": header})
        assert error_of(response, 401).code == "invalid_api_key"
        assert response.headers["www-authenticate"] == "Bearer"
    assert server.http.get(path, headers={"Authorization": b"bearer " + key}).status_code != 401


def test_a_page_of_another_origin_cannot_call_the_server(server):
    for origin in ("https://example.com", "null", "http://["):
        response = server.http.post("/v1/forget", json={"tag": "nobody"}, headers={"Origin": origin})
        assert error_of(response, 403).code == "foreign_origin"
    assert server.http.get("/v1/models", headers={"Origin": server.url}).status_code == 200


def test_metrics_count_the_work(server):
    def read():
        return server.metric("reame_tokens_generated_total"), server.metric(
            "reame_requests_total", outcome="length"
        )

    tokens, requests = read()
    server.client.completions.create(model="", prompt="1, 2, 3,", max_tokens=5, temperature=0)
    assert read() == (tokens + 5, requests + 1)
    assert server.metric("reame_cells_total") == 4096


@pytest.mark.parametrize(
    "body",
    [b"", b'{"prompt": "a"', b"[]", b"null", b'{"prompt": "\xff"}', b'{"prompt": "\\ud800"}', b"[" * 100_000],
    ids=lambda body: repr(body[:20]),
)
def test_bad_json_gets_one_message(server, body):
    error = error_of(server.http.post("/v1/completions", content=body), 400)
    assert error.message.startswith("The request body: ")
    assert "JSON" in error.message


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("temperature", "-1"),
        ("temperature", "NaN"),
        ("top_p", "2"),
        ("top_k", "1" + "0" * 30),
        ("max_tokens", "-5"),
        ("max_tokens", '"many"'),
        ("logit_bias", '{"999999": 1}'),
        ("n", "0"),
    ],
)
def test_a_bad_field_is_a_400_that_names_it(server, name, value):
    body = f'{{"prompt": "a", "stream": true, "stop": " ", "{name}": {value}}}'
    error = error_of(server.http.post("/v1/completions", content=body), 400)
    assert (error.type, error.param) == ("invalid_request_error", name)


def test_json_is_read_as_curl_and_notepad_send_it(server):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    body = '{"prompt": "a", "max_tokens": 1}'.encode("utf-8-sig")
    assert server.http.post("/v1/completions", content=body, headers=headers).status_code == 200


def test_a_huge_body_is_refused_with_or_without_a_length(server):
    body = b" " * (MOST_BODY_BYTES + 1)
    for content in (body, iter([body])):
        assert "8 MiB" in error_of(server.http.post("/v1/completions", content=content), 413).message


def test_a_wrong_path_or_method_gets_an_openai_error(server):
    assert "/v1" in error_of(server.http.post("/chat/completions"), 404).message
    response = server.http.get("/v1/completions")
    assert error_of(response, 405).type == "invalid_request_error"
    assert response.headers["allow"] == "POST"
