import os
import pty
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.server import COMMAND, PATIENCE, environment, run_reame, serving, wait_until

FRANCE = "What is the capital of France? Answer in one sentence."
ESSAY = "Write a very long essay on the history of the world, in twenty chapters."


@pytest.fixture
def ini(tmp_path, smollm2):
    path = tmp_path / "reame.ini"
    path.write_text(f"[model]\npath = {smollm2}\ncontext_length = 512  # tokens\n[cache]\ndirectory = kv\n")
    return path


def test_only_the_answer_goes_to_stdout_and_it_is_the_same_each_time(tmp_path, smollm2):
    first, second = (
        run_reame(tmp_path, "run", smollm2, ESSAY, "--ctx", 512, "--max-tokens", 12, "--no-replay")
        for _ in range(2)
    )
    assert (first.returncode, first.stdout) == (0, second.stdout)
    assert first.stdout.strip()
    assert re.fullmatch(r"prompt: \d+ tokens, 0 cached.*12 tokens.*tokens/s.*token limit\n", first.stderr)
    assert ", 0 cached" not in second.stderr


def test_the_same_question_again_is_replayed(tmp_path, tiny_model):
    first, second = (
        run_reame(tmp_path, "run", tiny_model("llama"), "Hi", "--max-tokens", 5) for _ in range(2)
    )
    assert first.stdout == second.stdout
    assert ("replayed" in first.stderr, "replayed" in second.stderr) == (False, True)


def test_piped_text_joins_the_prompt(tmp_path, smollm2):
    args = ("run", smollm2, "What is my dog's name?", "--ctx", 512, "--max-tokens", 20)
    assert (
        "Biscuit" in run_reame(tmp_path, *args, piped="My dog is called Biscuit.\r\n".encode("utf-16")).stdout
    )


def test_a_file_and_a_prompt(tmp_path, ini):
    assert "Paris" in run_reame(tmp_path, "--config", ini, "--prompt", FRANCE, "--max-tokens", 16).stdout
    assert any((tmp_path / "kv").iterdir())


def test_a_file_and_a_server_whose_defaults_are_the_sampling_flags(tmp_path, ini):
    with serving(tmp_path, "--config", ini, "--max-tokens", 3, "--temperature", 0) as server:
        usual = server.client.completions.create(model="", prompt="a, b, c, d, e,")
        longer = server.client.completions.create(model="", prompt="a, b, c, d, e,", max_tokens=5)
        assert server.metric("reame_cells_total") == 512
    assert usual.choices[0].text == " f, g"
    assert longer.usage.completion_tokens == 5


@contextmanager
def at_a_terminal(home, *args):
    """Yield the process, a function that types to it, and the files that receive its stdout and stderr."""
    keyboard, terminal = pty.openpty()
    out, err = home / "stdout", home / "stderr"
    # A shell starts background jobs with SIGINT ignored, which a child inherits. A handler, it does not.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with out.open("w") as stdout, err.open("w") as stderr:
        command = [*COMMAND, *map(str, args)]
        process = subprocess.Popen(
            command, stdin=terminal, stdout=stdout, stderr=stderr, env=environment(home)
        )
    signal.signal(signal.SIGINT, inherited)
    try:
        yield process, lambda text: os.write(keyboard, os.fsencode(text)), out, err
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)


def test_a_chat_remembers_and_ctrl_c_stops_only_the_answer(tmp_path, smollm2):
    with at_a_terminal(tmp_path, "run", smollm2, "--ctx", 2048) as (process, type_in, out, err):
        type_in(f"{ESSAY}\n")
        wait_until(out.read_text)
        process.send_signal(signal.SIGINT)
        wait_until(lambda: "(stopped)" in err.read_text())
        type_in(f"/clear\n{FRANCE}\nAnd what is the capital of Italy? Answer in one sentence.\n\x04")
        assert process.wait(PATIENCE) == 0
    assert re.search("Paris.*Rome", out.read_text(), re.DOTALL)
    assert ">>>" not in out.read_text()
    (first_prompt, _), (_, then_cached) = re.findall(r"prompt: (\d+) tokens, (\d+) cached", err.read_text())
    assert int(first_prompt) < 45
    assert int(then_cached) >= int(first_prompt)


def test_a_chat_survives_a_line_in_another_encoding(tmp_path, tiny_model):
    with at_a_terminal(tmp_path, "run", tiny_model("llama"), "--max-tokens", 2) as (process, type_in, _, err):
        type_in("caf\udce9\nHello\n\x04")
        assert process.wait(PATIENCE) == 0
    assert re.search("That line is not UTF-8.*answer: 2 tokens", err.read_text(), re.DOTALL)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_one_answer_quietly(tmp_path, smollm2, stop):
    with at_a_terminal(tmp_path, "run", smollm2, ESSAY, "--ctx", 2048) as (process, _, out, err):
        wait_until(out.read_text)
        process.send_signal(stop)
        assert process.wait(PATIENCE) == 128 + stop
    assert err.read_text() == ""


def test_a_reader_that_leaves_ends_the_answer_quietly(tmp_path, smollm2):
    command = [*COMMAND, "run", str(smollm2), ESSAY, "--ctx", "2048"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, env=environment(tmp_path)) as process:
        assert process.stdout.read(1)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_best_of_prints_the_consensus_on_stderr(tiny_model, reame_home, tmp_path):
    (schema := tmp_path / "schema.json").write_text('{"const": 7}')
    done = run_reame(reame_home, "run", tiny_model("llama"), "Hi", "--best-of", 5, "--schema", schema)
    assert (done.stdout, done.stderr.splitlines()[0]) == ("7\n", "CONCLAVE consensus=3/5")
    assert "--best-of" in run_reame(reame_home, "run", tiny_model("llama"), "Hi", "--best-of", 0).stderr
