"""Another server answers the rows that are not sure, and the task learns from it."""

import json
import random
import subprocess
import threading

import pytest

from reame import ConfigError
from reame.batch.learning import teacher as client
from reame.batch.learning.teacher_form import Nonsense, TeacherForm
from reame.tasks.definition import Definition
from reame.tasks.readouts import Example, fields_of
from reame.tasks.store import TaskStore
from tests.support.hosted import hosting
from tests.support.server import COMMAND, PATIENCE, environment, run_reame, wait_until
from tests.support.sheets import TEXTS, TRUTH, another, load, save, sheet
from tests.support.tasks import start
from tests.support.teachers import mock_teacher

JOB = "batch m in.csv -o out.csv --learn topic --teacher"


@pytest.fixture
def teacher(monkeypatch):
    monkeypatch.setattr(client, "_RETRY_SECONDS", 0.001)
    with mock_teacher(lambda text: {"topic": TRUTH[text]}) as teacher:
        yield teacher


@pytest.mark.parametrize("naming", [[], ["--task", "mail"]])
def test_its_share_falls_and_a_second_run_asks_nothing(reame, teacher, naming):
    sheet(rows=200, filled=0)
    reame(JOB, teacher.url, *naming)
    rows, asked = load("out.csv"), list(teacher.asked)
    assert 32 <= len(asked) == len(set(asked)) < 100
    assert {row["text"] for row in rows if row["topic_source"] == "teacher"} == set(asked)
    assert sum(row["topic"] == TRUTH[row["text"]] for row in rows) > 190
    assert (load("out.review.csv"), teacher.bodies[0]["model"]) == ([], "wise")
    reame(JOB, teacher.url, *naming)
    assert (load("out.csv"), teacher.asked) == (rows, asked)


def test_it_sees_only_rows_that_are_not_sure_and_only_its_own_key(reame, teacher, monkeypatch):
    save("in.csv", [*load(sheet(rows=50)), {"id": 0, "text": "ZZZ 0123456789 ???", "topic": ""}])
    reame("batch m in.csv -o alone.csv --learn topic")
    unsure = {row["text"] for row in load("alone.review.csv")}
    monkeypatch.setenv("REAME_API_KEY", "ours")
    monkeypatch.setenv("REAME_TEACHER_KEY", "theirs")
    teacher.reply = lambda text: "billing"
    reame(JOB, teacher.url, "--teacher-model", "big")
    assert (set(teacher.asked), teacher.keys, teacher.bodies[0]["model"]) == (
        unsure,
        {"Bearer theirs"},
        "big",
    )
    assert 0 < len(unsure) < 15
    sent = json.dumps(teacher.bodies)
    assert not any(text in sent for text in [*TEXTS[:30], "in.csv"])


def test_its_answers_are_model_labelled_and_a_person_outranks_them(reame, teacher, reame_home):
    sheet(rows=20, filled=0)
    reame(JOB, teacher.url, "--task", "mail")
    rows = load("out.csv")
    rows[0]["topic"] = another(rows[0]["topic"])
    reame("task teach mail", save("edited.csv", rows))
    reame(JOB, teacher.url, "--task", "mail")
    summary = TaskStore(reame_home).get("mail").summary()
    assert (summary.examples, summary.model_labelled, len(teacher.asked)) == (20, 19, 20)
    assert (load("out.csv")[0]["topic"], load("out.csv")[0]["topic_source"]) == (rows[0]["topic"], "given")
    reame("forget in.csv")
    assert TaskStore(reame_home).get("mail").summary().examples == 0


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (401, "HTTP 401. Give its key"),
        (500, "HTTP 500"),
        ("I like turtles.", "no JSON object"),
        ({"topic": "turtles"}, "which is no label"),
        ("slow", "no answer within 0.05 s"),
        ("down", "cannot be reached"),
    ],
)
def test_one_that_fails_leaves_rows_for_review_and_is_asked_again(reame, teacher, taught, reply, why):
    sheet(rows=70)
    truthful, released, url = teacher.reply, threading.Event(), teacher.url
    teacher.reply = lambda text: (released.wait(PATIENCE) and 500) if reply == "slow" else reply
    if reply == "down":
        with mock_teacher(truthful) as gone:
            url = gone.url
    flags = ["--task", "mail", "--precision", 0.999, "--teacher-key", "secret"]
    done = reame(JOB, url, *flags, *["--teacher-timeout", 0.05] * (reply == "slow"))
    released.set()
    review = load("out.review.csv")
    assert (done.status, len(review), len(taught()), len(set(teacher.asked)) < 30) == (0, 40, 30, True)
    assert all(why in row["why"] and row["topic_source"] == "learned" for row in review)
    assert (why in done.err, "secret" in done.err * (reply == 401)) == (True, False)
    teacher.reply = truthful
    reame(JOB, teacher.url, *flags)
    assert (load("out.review.csv"), len(taught())) == ([], 70)


def test_one_that_refuses_a_schema_or_is_busy_is_asked_again(reame, teacher):
    sheet(rows=31)
    replies = iter([429, 400, 'Sure!\n```json\n{"Topic": "BILLING"}\n```'])
    teacher.reply = lambda text: next(replies)
    reame(JOB, teacher.url, "--precision", 0.999)
    assert ["response_format" in body for body in teacher.bodies] == [True, True, False]
    assert (load("out.csv")[-1]["topic"], load("out.csv")[-1]["topic_source"]) == ("billing", "teacher")


def test_one_with_several_models_needs_to_be_told_which(reame):
    sheet()
    with (
        mock_teacher(None, models=["a", "b"]) as teacher,
        pytest.raises(ConfigError, match="--teacher-model"),
    ):
        reame(JOB, teacher.url)


def test_a_server_learns_from_a_teacher_too(reame, teacher):
    sheet(rows=100, filled=0)
    with start() as engine, hosting(engine) as server:
        reame("batch in.csv -o served.csv --learn topic --teacher", teacher.url, "--server", server.url)
    reame("forget in.csv")
    reame(JOB, teacher.url)
    assert [row["topic"] for row in load("served.csv")] == [row["topic"] for row in load("out.csv")]
    assert {row["topic_source"] for row in load("served.csv")} == {"teacher", "learned"}


def test_another_reame_can_be_the_teacher(reame, taught):
    sheet(rows=34)
    with start() as engine, hosting(engine, api_key="key") as server:
        done = reame(JOB, server.url, "--teacher-key", "key", "--precision", 0.999, "--task", "mail")
    assert ("failed" in done.err, len(taught()) > 30) == (False, True)
    assert {values["topic"] for values in taught().values()} == set(TRUTH.values())


def test_a_job_that_is_killed_does_not_ask_again(teacher, tiny_model, tmp_path):
    sheet(rows=30, filled=0)
    truthful, released = teacher.reply, threading.Event()
    teacher.reply = lambda text: (
        truthful(text) if teacher.asked.index(text) < 20 or released.wait(PATIENCE) else 500
    )
    args = [*JOB.replace(" m ", f" {tiny_model('llama')} ").split(), teacher.url, "--precision", "0.999"]
    with subprocess.Popen([*COMMAND, *args], env=environment(tmp_path)) as job:
        wait_until(lambda: len(teacher.asked) == 24)  # Each answer is stored before the next row is sent.
        job.kill()
    released.set()
    assert run_reame(tmp_path, *args).returncode == 0
    assert (len(teacher.asked), set(teacher.asked[:20]) & set(teacher.asked[20:])) == (34, set())
    assert [row["topic"] for row in load("out.csv")] == [TRUTH[text] for text in TEXTS[:30]]


def test_a_value_is_believed_only_if_it_can_be_right():
    examples = [
        Example(f"pay {n}.50", {"sum": f"{n}.50", "tags": "a; b" if n % 2 else "a"}) for n in range(12)
    ]
    examples.append(Example("pay 1", {"tags": "b"}))
    form = TeacherForm(Definition(fields=("sum", "tags")), fields_of(examples), examples)
    assert form.read("pay 7.25", '{"sum": "7.25", "tags": ["B", "a"]}') == {"sum": "7.25", "tags": "b; a"}
    assert form.read("pay 7.25", '{"sum": "8.00", "tags": []}') == {"tags": None}
    assert form.read("pay", '<think>{}</think>{"sum": null, "tags": ["c"]}') == {"sum": None}
    with pytest.raises(Nonsense, match="not in the text"):
        form.read("pay 7.25", '{"sum": "8.00"}')


def test_the_order_in_which_its_replies_arrive_changes_nothing(reame, teacher, monkeypatch, tmp_path):
    sheet(rows=120, filled=6)
    ask, outcomes = client.Teacher.ask, []
    for seed in range(2):

        def shuffled(self, questions, seed=seed):
            replies = sorted(ask(self, questions), key=lambda reply: reply[0].key)
            yield from random.Random(seed).sample(replies, len(replies))

        monkeypatch.setattr(client.Teacher, "ask", shuffled)
        monkeypatch.setenv("REAME_HOME", str(home := tmp_path / f"home-{seed}"))
        reame(f"batch m in.csv -o {seed}.csv --learn topic --task mail --teacher", teacher.url)
        outcomes.append((load(f"{seed}.csv"), [each.text for each in TaskStore(home).get("mail").examples()]))
    assert outcomes[0] == outcomes[1]
