import re
import shutil

import pytest

from tests.support.scripted import scripted_engine
from tests.support.server import run_reame, serving

NOTES = " ".join(f"Room {n} has {n * 3} chairs." for n in range(10))


@pytest.fixture(scope="module")
def used_home(tmp_path_factory, tiny_model):
    home = tmp_path_factory.mktemp("used")
    with serving(home, "run", tiny_model("llama")) as server:
        session = server.http.post("/v1/sessions").json()["id"]
        server.chat(f"{NOTES} Why?", session=session)
        server.http.post(f"/v1/sessions/{session}/save").raise_for_status()
        for _ in range(3):
            server.chat(NOTES)
    return home


@pytest.fixture
def home(used_home, tmp_path):
    return shutil.copytree(used_home, tmp_path / "home")


def rows(home, *flags):
    lines = run_reame(home, "cache", *flags).stdout.splitlines()
    return {name: cells for name, *cells in (re.split(r"  +", line) for line in lines)}


def test_sizes_and_savings_are_shown(home):
    shown = rows(home)
    assert int(shown["blocks"][0]) > 0
    assert shown["saved sessions"][0] == "1"
    tenant, requests, replayed, reused, saved = shown["tiny-llama"]
    assert (tenant, requests, replayed) == ("default", "4", "50%")
    assert re.fullmatch(r"4\d%", reused)
    assert saved.endswith(" s")


@pytest.mark.parametrize("command", [["cache"], ["cache", "verify"]])
def test_looking_creates_nothing(reame_home, command):
    assert run_reame(reame_home, *command).returncode == 0
    assert not reame_home.exists()


@pytest.mark.parametrize(
    "flags", [[], ["--model", "tiny-llama"], ["--model", "gone/tiny-llama.gguf", "--tenant", "Default"]]
)
def test_clearing_leaves_only_saved_sessions(home, flags):
    assert run_reame(home, "cache", "clear", *flags).stdout.startswith("Erased blocks")
    shown = rows(home)
    assert [shown[kind][0] for kind in ("blocks", "replies", "archive", "saved sessions")] == [
        "0",
        "0",
        "0",
        "1",
    ]


@pytest.mark.parametrize("flags", [["--model", "smollm2-360m"], ["--model", ""], ["--tenant", "other"]])
def test_a_name_that_matches_nothing_says_so_and_erases_nothing(home, flags):
    assert f"nothing of the {flags[0][2:]} {flags[1]!r}" in run_reame(home, "cache", "clear", *flags).stdout
    assert rows(home)["blocks"][0] != "0"


@pytest.mark.parametrize(
    "command",
    ["cache --config {ini} clear", "cache clear --config {ini}", "cache --cache-directory {kv} clear"],
)
def test_another_directory_is_cleared_wherever_its_flag_stands(home, tmp_path, command):
    kv, ini = shutil.copytree(home / "cache", tmp_path / "kv"), tmp_path / "reame.ini"
    ini.write_text("[cache]\ndirectory = kv\n")
    assert run_reame(home, *(word.format(kv=kv, ini=ini) for word in command.split())).stdout.startswith(
        "Erased"
    )
    assert rows(home, "--cache-directory", kv)["blocks"][0] == "0"
    assert any(path.is_file() for path in (home / "cache" / "blocks").rglob("*"))


def test_verify_drops_a_damaged_block(home):
    block = next(path for path in (home / "cache" / "blocks").rglob("*") if path.is_file())
    block.write_bytes(block.read_bytes()[:-1])
    first, second = (run_reame(home, "cache", "verify") for _ in range(2))
    assert (first.returncode, first.stdout.endswith(": 0.\n"), second.stdout.endswith(": 0.\n")) == (
        0,
        False,
        True,
    )


def test_verify_fails_on_a_session_that_is_lost(home):
    [session] = (home / "sessions").glob("sess_*")
    for path in session.rglob("*"):
        if path.is_file():
            path.write_bytes(b"damaged")
    done = run_reame(home, "cache", "verify")
    assert done.returncode == 1
    assert session.name in done.stderr


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        ("smollm2-135m", "HuggingFaceTB/SmolLM2-135M-Instruct"),
        ("huggingfacetb/smollm2-135M-instruct", "smollm2-135m"),
        ("Some/Model", "some/model"),
    ],
)
def test_a_model_is_cleared_by_any_of_its_names(reame_home, stored, given):
    with scripted_engine(name=stored) as engine:
        engine.warm(NOTES)
    assert "holds nothing" in run_reame(reame_home, "cache", "clear", "--model", "smollm2-360m").stdout
    assert run_reame(reame_home, "cache", "clear", "--model", given).stdout.startswith("Erased blocks")


def test_the_config_file_may_come_before_the_command(reame_home, tmp_path):
    (config := tmp_path / "reame.ini").write_text(f"[cache]\ndirectory = {tmp_path / 'elsewhere'}\n")
    assert run_reame(reame_home, "--config", config, "cache").stdout.startswith(
        f"Cache: {tmp_path / 'elsewhere'}"
    )
