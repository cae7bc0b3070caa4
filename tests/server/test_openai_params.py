"""Every field and value that the installed openai client can send is taken, or refused for a reason."""

import re

import pytest
from openai.types import BatchCreateParams, BatchListParams, EmbeddingCreateParams, FileListParams
from openai.types import completion_create_params as completions
from openai.types.chat import completion_create_params as chats
from openai.types.responses import response_create_params as responses

from reame.errors import RequestError
from reame.protocol.batches import BatchRequest, FileQuery
from reame.protocol.embeddings import EmbeddingRequest
from reame.protocol.pages import PageQuery
from reame.protocol.requests import ChatRequest, CompletionRequest
from reame.protocol.response_request import ResponseRequest
from reame.protocol.wire import parse_fields
from tests.support.client_params import samples

# The walk makes up its values, and sets one field at a time. These are right answers to that.
REASONS = re.compile(
    r"(\.schema|\.call_id|^prompt): Field required"
    r"|^tool_choice.*tools\[0\]\.1: "  # The client takes any object for an allowed tool.
    r"|suffix: this model has no tokens"
    r"|top_logprobs: It needs 'logprobs'"
    r"|input: Send text|tools has no such tool|was not stored|The prompt is empty"
)


def readable(params, kind, needed):
    bodies, unexplained = [], set()
    for sample in samples(params):
        try:
            parse_fields(body := needed | sample, kind)
            bodies.append(body)
        except RequestError as error:
            if error.code != "unsupported_parameter" and not REASONS.search(str(error)):
                unexplained.add(str(error))
    assert unexplained == set()
    return bodies


@pytest.mark.parametrize(
    ("params", "kind"),
    [
        (EmbeddingCreateParams, EmbeddingRequest),
        (BatchCreateParams, BatchRequest),
        (BatchListParams, PageQuery),
        (FileListParams, FileQuery),
    ],
)
def test_a_request_that_does_not_generate(params, kind):
    assert len(readable(params, kind, {})) > 2


@pytest.mark.parametrize(
    ("path", "params", "kind", "needed"),
    [
        ("chat/completions", chats.CompletionCreateParamsNonStreaming, ChatRequest, {"max_tokens": 1}),
        ("completions", completions.CompletionCreateParamsNonStreaming, CompletionRequest, {"max_tokens": 1}),
        (
            "responses",
            responses.ResponseCreateParamsNonStreaming,
            ResponseRequest,
            {"input": "a", "max_output_tokens": 1},
        ),
    ],
)
def test_a_request_that_generates(hosted, path, params, kind, needed):
    replies = [hosted.http.post(f"/v1/{path}", json=body) for body in readable(params, kind, needed)]
    refusals = {reply.json()["error"]["message"] for reply in replies if reply.status_code != 200}
    assert len(replies) > 40
    assert {each for each in refusals if not REASONS.search(each)} == set()
