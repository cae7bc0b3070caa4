import json

import pytest

from reame.cli.chat import Chat
from reame.cli.dialogue import Dialogue
from tests.support.scripted import scripted_engine

SAVED = {
    "version": 1,
    "messages": [{"role": "user", "content": "Café"}, {"role": "assistant", "content": "Yes"}],
}


@pytest.fixture
def chat(tmp_path, monkeypatch, capsys):
    """Types lines, or raises those that are exceptions. Gives the messages that are left, and stderr."""
    monkeypatch.chdir(tmp_path)

    def type_in(*lines, system=None):
        left = iter([*lines, EOFError()])

        def read(prompt=""):
            if isinstance(line := next(left), BaseException):
                raise line
            return line

        monkeypatch.setattr("builtins.input", read)
        with scripted_engine(cache_mb=0) as engine:
            conversation = Dialogue(engine, system, {"max_tokens": 3, "temperature": 0})
            Chat(conversation).run(engine.name)
        return conversation.messages, capsys.readouterr().err

    return type_in


def test_a_saved_chat_goes_on_as_if_it_had_never_stopped(chat, tmp_path):
    whole, _ = chat("One", "Two", system="Be brief")
    chat("One", "/save 'my chat.json'", system="Be brief")

    assert chat("Other", "/load my chat.json", "Two", "/save")[0] == whole
    assert json.loads((tmp_path / "my chat.json").read_text()) == {"version": 1, "messages": whole}
    assert [path.name for path in tmp_path.iterdir()] == ["my chat.json"]


def test_saving_overwrites_nothing_else(chat, tmp_path):
    (tmp_path / "chat.new").write_text("mine")
    first, _ = chat("One", "/save", "/clear", "Two", "/save")
    _, said = chat("Three", "/save", "/save missing/chat.json", "/save .")

    assert (
        json.loads((tmp_path / "chat.json").read_text())["messages"][0]["content"]
        == "One"
        != first[0]["content"]
    )
    assert (tmp_path / "chat.new").read_text() == "mine"
    assert (said.count("exists"), said.count("Cannot write")) == (2, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("content", [SAVED, SAVED["messages"]], ids=["version 1", "a bare list"])
def test_a_chat_loads_however_it_was_saved(chat, tmp_path, encoding, content):
    (tmp_path / "chat.json").write_text(json.dumps(content, ensure_ascii=False), encoding)

    assert chat("/load")[0] == SAVED["messages"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "Cannot read"),
        ("{", "is not JSON"),
        ('{"version": 2, "messages": []}', "version 2"),
        ('{"a": 1}', "not a saved chat"),
        ('[{"role": "user", "content": 3}]', "Message 1 of"),
        ('[{"role": "user", "content": "\\ud800"}]', "Message 1 of"),
    ],
)
def test_a_file_that_cannot_be_loaded_leaves_the_chat_as_it_was(chat, tmp_path, content, complaint):
    if content:
        (tmp_path / "chat.json").write_text(content)

    messages, said = chat("One", "/load")

    assert complaint in said
    assert messages[0]["content"] == "One"


def test_commands_are_told_from_questions_and_ctrl_c_does_not_leave(chat):
    messages, said = chat(
        "One", "/CLEAR", "/sav", KeyboardInterrupt(), "/etc/hosts is what?", "/exit", "No", system="S"
    )

    assert [each["content"] for each in messages if each["role"] != "assistant"] == [
        "S",
        "/etc/hosts is what?",
    ]
    assert "There is no command /sav" in said


def test_a_document_goes_before_the_next_question_alone(chat, tmp_path):
    (tmp_path / "a letter.html").write_text("<p>Signed, <b>Ann</b>")
    messages, said = chat("/read absent.pdf", "/read a letter.html", "Who?", "Why?")

    assert [message["content"] for message in messages[::2]] == ["Signed, Ann\n\nWho?", "Why?"]
    assert "absent.pdf cannot be read. No such file" in said


def test_a_long_document_is_answered_from_its_passages(chat, tmp_path):
    (tmp_path / "lease.txt").write_text("Nothing.\n" * 2000 + "The deposit is 900.\n" + "Nothing.\n" * 2000)
    messages, said = chat("/read lease.txt", "Deposit?")

    assert "The deposit is 900." in messages[0]["content"]
    assert "Answering from the most relevant passages" in said
