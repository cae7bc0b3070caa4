import os
import re
import subprocess

import pytest

from tests.support.server import COMMAND, PATIENCE, cached, environment, files_holding, run_reame, serving

LETTER = "\n".join(f"Café {n} has {n * 3} chairs." for n in range(12))


@pytest.fixture
def letter(tmp_path):
    path = tmp_path / "letters" / "letter.txt"
    path.parent.mkdir()
    path.write_text(f"{LETTER}\n", encoding="cp1252", newline="\r\n")
    return path


def counts(text):
    """The tokens of each prompt that was reported, and how many of them were cached."""
    return [(int(a), int(b)) for a, b in re.findall(r"(\d+) tokens, (\d+) (?:already )?cached", text)]


@pytest.mark.parametrize("family", ["llama", "qwen35"])
def test_a_question_about_a_warmed_file_finds_it(reame_home, tiny_model, letter, family):
    model = (tiny_model(family), "--system", "Be brief.")
    assert run_reame(reame_home, "warm", *model, letter).returncode == 0
    asked = run_reame(reame_home, "run", *model, "Why?", "--max-tokens", 1, piped=letter.read_bytes())
    [(prompt, reused)] = counts(asked.stderr)
    assert prompt - reused == len("\n\nWhy?") + len("<\n>assistant\n")


def test_a_running_server_finds_what_is_warmed(tmp_path, tiny_model, letter):
    model, as_saved = tiny_model("llama"), letter.read_bytes().decode("cp1252")
    with serving(tmp_path, "run", model) as server:
        run_reame(tmp_path, "warm", model, letter)
        run_reame(tmp_path, "warm", model, letter, "--raw", "--keep-line-endings")
        assert cached(server.chat(f"{LETTER}\nWhy?")) > len(LETTER.encode())
        raw = server.client.completions.create(model="", prompt=f"{as_saved}Why?", max_tokens=1)
        assert cached(raw) >= len(as_saved.encode())


def config_naming(model, folder):
    (config := folder / "reame.ini").write_text(f"[model]\npath = {model}\n")
    return config


@pytest.mark.parametrize("count", [1, 2])
def test_the_model_may_be_left_to_the_config_file(reame_home, tiny_model, letter, tmp_path, count):
    config = config_naming(tiny_model("llama"), tmp_path)
    done = run_reame(reame_home, "warm", "--config", config, *[letter, letter.parent][:count])
    assert (done.returncode, len(counts(done.stdout))) == (0, count)


def test_a_model_on_the_command_line_wins_over_the_config_file(reame_home, tiny_model, letter, tmp_path):
    config = config_naming("absent.gguf", tmp_path)
    (unmarked := tmp_path / "weights").symlink_to(tiny_model("llama"))
    done = run_reame(reame_home, "warm", "--config", config, unmarked, letter)
    assert (done.returncode, len(counts(done.stdout))) == (0, 1)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["smollm2-135m", "letters"], "SmolLM2-135M-Instruct has to be downloaded"),
        (["owner/name", "letters"], "owner/name has to be downloaded"),
        (["torn.gguf", "letters"], "torn.gguf is not a GGUF file"),
        (["letters/absent.txt"], "absent.txt was not warmed"),
    ],
)
def test_a_model_is_told_from_a_file(reame_home, letter, tmp_path, monkeypatch, words, complaint):
    monkeypatch.chdir(tmp_path)
    for name in ("smollm2-135m", "torn.gguf"):
        (tmp_path / name).write_text(LETTER)
    done = run_reame(reame_home, "warm", "--config", config_naming("absent.gguf", tmp_path), *words)
    assert done.returncode == 1
    assert complaint in done.stderr


@pytest.mark.parametrize("words", [[], ["smollm2-135m"]])
def test_nothing_to_warm_is_a_usage_error(reame_home, words):
    done = run_reame(reame_home, "warm", *words)
    assert (done.returncode, "Name a model" in done.stderr) == (2, True)


def test_bad_files_are_named_and_the_rest_go_on(reame_home, tiny_model, letter):
    folder = letter.parent
    bad = {"blank.txt": b"\xef\xbb\xbf \r\n", "image.png": b"\x89PNG\r\n\x1a\n\0", "huge.txt": b"word " * 400}
    for name, content in (bad | {".hidden": b"\0"}).items():
        (folder / name).write_bytes(content)
    os.mkfifo(folder / "pipe")
    (folder / "more").mkdir()
    (folder / "more" / "caf\udce9.txt").write_text(LETTER, encoding="utf-16")

    done = run_reame(reame_home, "warm", tiny_model("llama"), folder / "absent.txt", folder)

    assert done.returncode == 1
    assert set(re.findall(r"([\w.]+) was not warmed", done.stderr)) == {*bad, "pipe", "absent.txt"}
    (prompt, _), same_text = counts(done.stdout)
    assert same_text in [(prompt, prompt), (prompt, prompt - 1)]


@pytest.mark.parametrize(
    "spelling", ["letters/letter.txt", "./letters/../letters//letter.txt", "link/", "letters"]
)
def test_a_file_is_forgotten_however_it_is_spelled_and_after_it_is_gone(
    reame_home, tiny_model, letter, tmp_path, monkeypatch, spelling
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to(letter.parent)
    run_reame(reame_home, "warm", tiny_model("llama"), "link")
    assert files_holding(reame_home, "has 9 chairs")
    letter.unlink()
    (tmp_path / "link").unlink()
    assert run_reame(reame_home, "forget", spelling).stdout.startswith("Erased blocks")
    assert files_holding(reame_home, "chairs") == []


def test_a_cache_that_cannot_be_written_is_a_failure(reame_home, tiny_model, letter):
    done = run_reame(reame_home, "warm", tiny_model("llama"), letter, "--cache-directory", letter / "cache")
    assert done.returncode == 1
    assert "Nothing could be kept" in done.stderr


def test_a_cache_that_is_too_small_is_pointed_out(reame_home, tiny_model, tmp_path):
    for n in range(4):
        (tmp_path / f"{n}.txt").write_text(f"{n} {LETTER * 3}")
    for megabytes, full in ((1, True), (64, False)):
        done = run_reame(reame_home, "warm", tiny_model("llama"), tmp_path, "--cache-mb", megabytes)
        assert (done.returncode, "The cache is full" in done.stderr) == (0, full)


def test_it_runs_at_low_priority(reame_home, tiny_model, letter):
    command = [*COMMAND, "warm", tiny_model("llama"), letter, "/dev/stdin"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, env=environment(reame_home)) as process:
        assert b"letter.txt" in process.stdout.readline()
        assert os.getpriority(os.PRIO_PROCESS, process.pid) == min(19, os.nice(0) + 10)
        process.communicate(b"The end.", PATIENCE)


def test_a_file_is_warmed_after_the_schema_that_requests_will_show(tiny_model, reame_home, tmp_path):
    (schema := tmp_path / "schema.json").write_text('{"const": 7}')
    (letter := tmp_path / "letter.txt").write_text("word " * 40)
    run_reame(reame_home, "warm", tiny_model("llama"), letter, "--schema", schema)
    asked = run_reame(
        reame_home, "run", tiny_model("llama"), "Why?", "--schema", schema, piped=letter.read_bytes()
    )
    assert int(asked.stderr.splitlines()[-1].split()[3]) > 200
