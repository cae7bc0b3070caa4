import socket
import subprocess
import sys
from importlib import metadata

import pytest

from reame.config.settings import SPECS
from reame.models import CATALOG
from tests.support.server import environment, run_reame


def complaint(done):
    """The one line that a command that failed has printed."""
    assert (done.returncode, done.stdout) == (1, "")
    [line] = done.stderr.splitlines()
    assert line.startswith("reame: ")
    return line


def test_version(tmp_path):
    assert run_reame(tmp_path, "--version").stdout == f"reame {metadata.version('reame')}\n"


def test_the_catalog_is_listed_one_model_to_a_line(tmp_path):
    _, *rows = run_reame(tmp_path, "list").stdout.splitlines()
    assert [row.split()[:3] for row in rows] == [[entry.name, entry.quant, "no"] for entry in CATALOG]


def test_pull_prints_the_path_last(tmp_path, smollm2):
    assert run_reame(tmp_path, "pull", smollm2).stdout.splitlines()[-1] == str(smollm2)


def test_every_setting_has_its_flag(tmp_path):
    words = run_reame(tmp_path, "run", "--help").stdout.split()
    assert {spec.flag for spec in SPECS.values() if spec.flag} <= set(words)


@pytest.mark.parametrize(
    "args", [["--help"], ["list"], ["run", "--help"], ["batch", "--help"], ["cache", "--help"]]
)
def test_light_commands_import_neither_the_engine_nor_the_server(tmp_path, args):
    command = [sys.executable, "-X", "importtime", "-m", "reame", *args]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(tmp_path), check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "reame.cli" in imported
    assert not imported & {"reame.engine", "reame._native", "fastapi", "numpy"}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["run"], "Name a model"),
        (["run", "absent.gguf", "Hi"], "absent.gguf"),
        (["run", "[bold]x[/y].gguf", "Hi"], "[bold]x[/y].gguf"),
        (["run", "smollm2-135", "Hi"], "smollm2-135m"),
        (["run", "m.gguf"], "nothing to answer"),
        (["run", "m.gguf", "Hi", "--prompt", "Hi"], "once"),
        (["run", "m.gguf", "Hi", "--serve"], "Leave out the prompt"),
        (["run", "m.gguf", "Hi", "--port", "1"], "--port has no effect without --serve"),
        (["run", "m.gguf", "Hi", "--ctx", "lots"], "--ctx must be a whole number"),
        (["run", "m.gguf", "Hi", "--temperature", "-1"], "temperature"),
        (["run", "m.gguf", "--serve", "--port", "0", "--max-tokens", "-1"], "max_tokens"),
        (["run", "m.gguf", "--serve", "--port", "0", "--api-key", ""], "--api-key must be"),
        (["run", "m.gguf", "caf\udce9"], "The prompt is not UTF-8 text: character 4 is the byte 0xE9"),
        (["run", "m.gguf", "--serve", "--port", "0", "--system", "\udcff"], "--system is not UTF-8"),
        (["run", "m.gguf", "Hi", "--retain", "30"], "--retain must be a number with s, m, h, d or w"),
        (["warm", "m.gguf", "a.txt", "--cache-mb", "0"], "--cache-mb"),
        (["warm", "m.gguf", "a.txt", "--raw", "--system", "x"], "no system message"),
        (["warm", "m.gguf", "absent.txt"], "absent.txt was not warmed"),
        (["warm", "m.gguf", ""], "empty"),
        (["forget", ""], "empty"),
        (["cache", "--cache-directory", ""], "--cache-directory must be"),
        (["cache", "--config", "absent.ini", "clear"], "absent.ini"),
        (["--config", "absent.ini", "--serve"], "absent.ini"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, args, words):
    assert words in complaint(run_reame(tmp_path, *args))


def test_a_port_in_use_is_reported_before_the_model_is_looked_for(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run_reame(tmp_path, "run", "absent.gguf", "--serve", "--port", taken.getsockname()[1])
    assert "already in use" in complaint(done)


@pytest.mark.parametrize("kept", [0, 100, 3_000_000])
def test_a_truncated_model_gets_one_line(tmp_path, smollm2, kept):
    damaged = tmp_path / "damaged.gguf"
    with smollm2.open("rb") as model:
        damaged.write_bytes(model.read(kept))
    assert "damaged.gguf" in complaint(run_reame(tmp_path, "run", damaged, "Hi"))


def test_an_oversize_prompt_gets_one_line(tmp_path, smollm2):
    assert "256" in complaint(run_reame(tmp_path, "run", smollm2, "--ctx", 256, piped=b"word " * 400))


def test_binary_input_gets_one_line(tmp_path):
    assert "not text" in complaint(run_reame(tmp_path, "run", "m.gguf", "Hi", piped=b"\x7fELF\2\1\1\0"))
