"""Tasks over HTTP, through OpenAI's client."""

import json

import openai
import pytest
from openai.types.chat import ChatCompletion

from reame.memory.maintenance import Maintenance
from tests.memory.helpers import flush, traces
from tests.support.hosted import hosting
from tests.support.openapi import Description
from tests.support.server import wait_until
from tests.support.tasks import start, texts, tickets

BILLING, SHIPPING = texts(2)


def body_of(examples, **fields):
    return {"examples": [{"text": text, "values": values} for text, values in examples], **fields}


@pytest.fixture
def engine(no_unexpected_errors):
    with start() as engine:
        yield engine


@pytest.fixture
def server(tmp_path, engine):
    (keys := tmp_path / "keys.ini").write_text("[sales]\nkey = sales-key\n")
    with hosting(engine, api_key="admin-key", key_file=keys) as server:
        server.client.post("/tasks", body={"name": "mail"}, cast_to=object)
        server.client.post("/tasks/mail/examples", body=body_of(tickets()), cast_to=object)
        yield server


def test_a_chat_a_completion_and_a_response_are_answered_whole_and_streamed(server):
    client = server.client
    history = [{"role": role, "content": SHIPPING} for role in ("system", "user", "assistant")]
    chat = {
        "model": "task:mail",
        "messages": [*history, {"role": "user", "content": BILLING}],
        "temperature": 0.7,
    }
    reply = ChatCompletion.model_validate(client.chat.completions.create(**chat).to_dict())
    assert reply.choices[0].message.content == reply.fields["topic"]["value"] == "billing"
    assert (reply.fields["topic"]["source"], reply.usage.completion_tokens) == ("learned", 0)
    assert reply.usage.prompt_tokens > len(BILLING)
    assert reply.task_version == server.http.get("/v1/tasks/mail").json()["version"]

    chunks = list(client.chat.completions.create(**chat, stream=True))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "billing"
    assert chunks[-1].fields == reply.fields

    completion = client.completions.create(
        model="any", prompt=[BILLING, SHIPPING], extra_body={"task": "mail"}
    )
    assert [(c.text, c.fields["topic"]["value"]) for c in completion.choices] == [
        ("billing",) * 2,
        ("shipping",) * 2,
    ]

    response = client.responses.create(model="task:mail", input=BILLING)
    assert (response.output_text, response.fields) == ("billing", reply.fields)
    with client.responses.stream(model="task:mail", input=BILLING) as stream:
        assert stream.get_final_response().output_text == "billing"
    assert [model.id for model in client.models.list()] == ["scripted", "task:mail"]


def test_tasks_and_examples_are_managed_as_the_description_says(server):
    description, paths = Description(server), {"name": "orders"}

    def call(method, path, body=None, **query):
        reply = server.http.request(method, path.format(**paths), json=body, params=query).raise_for_status()
        description.check_reply(method, path, reply)
        assert body is None or description.allows(path, body)
        return reply.json()

    made = call("post", "/v1/tasks", {"name": "orders", "fields": ["total", "note"], "precision": 0.9})
    assert (made["fields"], made["precision"], made["examples"], made["report"]) == (
        ["total", "note"],
        0.9,
        0,
        None,
    )
    orders = [(f"total {100 + 37 * n} due", {"total": str(100 + 37 * n), "note": None}) for n in range(20)]
    taught = call("post", "/v1/tasks/{name}/examples", body_of(orders, user="ann", teacher=True, fit=False))
    assert (taught["added"], call("get", "/v1/tasks/{name}")["report"]) == (20, None)
    assert call("get", "/v1/tasks/{name}/report")["report"]["fields"]["total"]["kind"] == "value"

    answer = call("post", "/v1/completions", {"prompt": "total 555 due", "task": "orders"})
    assert json.loads(answer["choices"][0]["text"]) == {"total": "555", "note": None}
    assert answer["fields"]["total"]["span"] == [6, 9]

    paths["example_id"] = taught["ids"][1]
    call("delete", "/v1/tasks/{name}/examples/{example_id}")
    page = call("get", "/v1/tasks/{name}/examples", after=taught["ids"][0], limit=1)
    assert ([each["text"] for each in page["data"]], page["has_more"]) == ([orders[2][0]], True)
    listed = call("get", "/v1/tasks")["data"]
    assert [(t["name"], t["examples"], t["model_labelled"]) for t in listed] == [
        ("mail", 30, 0),
        ("orders", 19, 19),
    ]
    assert listed[1]["history"][0]["answers"] == 1
    assert call("post", "/v1/forget", {"tag": "ann"})["erased"]["examples"] == 19
    call("delete", "/v1/tasks/{name}")
    assert [task["name"] for task in call("get", "/v1/tasks")["data"]] == ["mail"]


def test_what_a_task_cannot_honour_is_refused_by_name(server):
    question = {"task": "mail", "messages": [{"role": "user", "content": BILLING}]}
    chat = "/v1/chat/completions"
    for path, body, status, param in (
        (chat, question | {"task": "other"}, 404, "task"),
        (chat, question | {"task": "../mail"}, 400, "task"),
        (chat, question | {"n": 2}, 400, "n"),
        (chat, question | {"stop": "l"}, 400, "stop"),
        (chat, question | {"logprobs": True}, 400, "logprobs"),
        (chat, question | {"response_format": {"type": "json_object"}}, 400, "response_format"),
        (chat, question | {"messages": [{"role": "assistant", "content": "Hi"}]}, 400, "messages"),
        ("/v1/completions", {"task": "mail", "prompt": [1, 2]}, 400, "prompt"),
        (
            "/v1/responses",
            {"task": "mail", "input": "a", "previous_response_id": "r"},
            400,
            "previous_response_id",
        ),
        ("/v1/tasks", {"name": "mail", "precision": 2}, 400, "precision"),
        ("/v1/tasks/mail/examples", body_of([("text", {"topik": "a"})]), 400, "examples"),
        ("/v1/tasks/other/examples", body_of(tickets(1)), 404, "task"),
    ):
        reply = server.http.post(path, json=body)
        assert (reply.status_code, reply.json()["error"]["param"]) == (status, param), reply.text


def test_another_tenant_cannot_tell_that_a_task_exists(server):
    sales = server.client.with_options(api_key="sales-key")
    assert sales.get("/tasks", cast_to=object)["data"] == []
    assert [model.id for model in sales.models.list()] == ["scripted"]
    for call in (
        lambda: sales.completions.create(model="task:mail", prompt=BILLING),
        lambda: sales.get("/tasks/mail/examples", cast_to=object),
        lambda: sales.delete("/tasks/mail", cast_to=object),
    ):
        with pytest.raises(openai.NotFoundError):
            call()
    assert sales.post("/tasks", body={"name": "mail"}, cast_to=object)["examples"] == 0


@pytest.mark.parametrize("second_field", [{"enum": ["a", "b"]}, {"type": "string", "maxLength": 3}])
def test_a_question_stays_off_the_disk_if_asked_and_goes_by_its_safety_identifier(
    engine, server, second_field
):
    """The second field has no examples, so the model is prompted with the question."""
    client, question = server.client, "Zyxwv qponm jihgf"
    client.post(
        "/tasks", body={"name": "mail", "schema": {"properties": {"more": second_field}}}, cast_to=object
    )

    def ask(**fields):
        messages = [{"role": "user", "content": question}]
        client.chat.completions.create(model="task:mail", messages=messages, **fields)
        client.responses.create(model="task:mail", input=f"{question}!", **fields)
        flush(engine)
        return bool(traces(question)), Maintenance.of(None).contents()[0]["replies"].entries > 0

    assert ask(store=False) == (False, False)
    question = "Vwxyz mnopq fghij"
    assert ask(safety_identifier="ann") == (True, True)
    client.post("/forget", body={"tag": "ann"}, cast_to=object)
    assert traces("Vwxyz mnopq") == []
    assert Maintenance.of(None).contents()[0]["replies"].entries == 0


def test_a_line_of_a_batch_may_name_a_task(server):
    client, url = server.client, "/v1/chat/completions"
    lines = [
        {"custom_id": name, "method": "POST", "url": url}
        | {"body": {"model": f"task:{name}", "messages": [{"role": "user", "content": SHIPPING}]}}
        for name in ("mail", "missing")
    ]
    file = client.files.create(file="\n".join(map(json.dumps, lines)).encode(), purpose="batch")
    batch = client.batches.create(input_file_id=file.id, endpoint=url, completion_window="24h")
    batch = wait_until(lambda: (now := client.batches.retrieve(batch.id)).status == "completed" and now)
    answer = client.files.content(batch.output_file_id).json()["response"]["body"]
    assert answer["choices"][0]["message"]["content"] == answer["fields"]["topic"]["value"] == "shipping"
    assert "There is no task 'missing'" in client.files.content(batch.error_file_id).text
