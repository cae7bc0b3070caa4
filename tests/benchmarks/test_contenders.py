import sys
from pathlib import Path

import pytest

from benchmarks.contenders import Contender, check, llama_server, openvino, parse_peer, reame
from benchmarks.errors import RaceError


def test_a_peer_is_split_into_words_before_its_placeholders_are_filled():
    peer = parse_peer("""ik=serve -m {model} --at=:{port} --extra '{"a": 1}' $HOME;""")
    assert peer.name == "ik"
    words = ["serve", "-m", "my {port}.gguf", "--at=:81", "--extra", '{"a": 1}', "$HOME;"]
    assert peer.argv(Path("my {port}.gguf"), 81) == words


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("serve {port}", "NAME=COMMAND"),
        ("=serve {port}", "NAME=COMMAND"),
        ("ik= ", "NAME=COMMAND"),
        ("ik=serve {model}", "needs {port}"),
        ("ik=serve '{port}", "cannot be split"),
    ],
)
def test_a_malformed_peer_is_refused(text, complaint):
    with pytest.raises(RaceError, match=complaint):
        parse_peer(text)


def test_the_baseline_is_told_only_its_model_and_address():
    argv = llama_server("./server").argv(Path("m.gguf"), 81)
    assert argv == ["./server", "--model", "m.gguf", "--host", "127.0.0.1", "--port", "81"]


def test_openvino_is_given_its_own_export_and_settings(tmp_path):
    (tmp_path / "openvino_model.xml").touch()
    python, _, script, *rest = openvino(["py", str(tmp_path), "A=b"]).argv(Path("m.gguf"), 81)
    assert (python, rest) == ("py", ["81", str(tmp_path), "A=b"])
    assert Path(script).is_file()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [(["py"], "PYTHON FOLDER"), (["py", ".", "fast"], "NAME=VALUE"), (["py", "absent"], "optimum-cli")],
)
def test_openvino_without_an_export_or_with_a_stray_word_is_refused(words, complaint):
    with pytest.raises(RaceError, match=complaint):
        openvino(words)


def test_a_missing_program_is_refused_before_the_race(tmp_path):
    with pytest.raises(RaceError, match="absent is not a program"):
        check([llama_server(str(tmp_path / "absent"))])


def test_a_name_may_not_be_used_twice():
    with pytest.raises(RaceError, match="Two contenders are called twin"):
        check([Contender("twin", (sys.executable,))] * 2)


def test_reame_is_sent_labels_and_the_others_an_enum():
    assert reame().choice_among(("a", "b")) == {"labels": ("a", "b")}
    asked = llama_server("llama-server").choice_among(("a", "b"))
    assert asked["response_format"]["json_schema"]["schema"]["enum"] == ("a", "b")
