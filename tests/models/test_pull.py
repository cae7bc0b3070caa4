import json
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from reame.errors import ModelError
from reame.models import resolve
from tests.models.mock_hub import damage, drop_after

REPOSITORY, FILE = "acme/model", "model-Q4_K_M.gguf"
WEIGHTS = b"GGUF" + random.Random(0).randbytes(1_000_000)


@pytest.fixture(autouse=True)
def published(hub):
    hub.publish(REPOSITORY, {FILE: WEIGHTS, "README.md": b"A model"})


@pytest.fixture
def folder(reame_home):
    return reame_home / "models" / REPOSITORY


@pytest.fixture
def start_pull():
    processes = []

    def start():
        script = f"import reame.models; print(reame.models.resolve({REPOSITORY!r}, progress=True).path)"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([sys.executable, "-c", script], **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def offsets(hub):
    return [offset for _, offset in hub.transfers]


def test_a_model_is_stored_privately_by_repository(hub, folder, reame_home, capfd):
    hub.publish("other/model", {FILE: b"GGUF of the same name"})
    model = resolve(REPOSITORY)
    resolve("other/model")
    assert (model.name, model.parts, model.path.read_bytes()) == (REPOSITORY, (folder / FILE,), WEIGHTS)
    assert {path.name for path in folder.iterdir()} - {".lock"} == {FILE, ".pulled.json"}
    assert reame_home.stat().st_mode & 0o077 == 0
    assert capfd.readouterr() == ("", "")


def test_a_pulled_model_stays_at_its_revision_and_needs_no_network(hub):
    resolve(REPOSITORY)
    hub.publish(REPOSITORY, {FILE: b"GGUF, newer"})
    hub.requests = 0
    assert resolve(REPOSITORY).path.read_bytes() == WEIGHTS
    assert resolve(REPOSITORY.upper(), quant="q4_k_m").path.read_bytes() == WEIGHTS
    assert hub.requests == 0


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_progress_goes_to_stderr_with_names_as_plain_text(hub, capfd, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    hub.publish(REPOSITORY, {"[bold]m.gguf": WEIGHTS})
    resolve(REPOSITORY, progress=True)
    out, err = capfd.readouterr()
    assert out == ""
    assert "Downloading [bold]m.gguf" in err
    assert ("1.0/1.0 MB" in err) == (terminal == "1")


def test_a_dropped_connection_resumes_for_as_long_as_it_gets_further(hub):
    hub.faults = [drop_after(100_000)] * 5 + [503]
    assert resolve(REPOSITORY).path.read_bytes() == WEIGHTS
    assert offsets(hub) == [0, 100_000, 200_000, 300_000, 400_000, 500_000, 500_000]


def test_metadata_and_downloads_wait_for_as_long_as_the_hub_asks(hub, monkeypatch):
    waits = []
    monkeypatch.setattr("reame.models.hub.time", SimpleNamespace(sleep=waits.append, time=lambda: 0))
    hub.busy = {1: 7, 3: "Thu, 01 Jan 1970 00:00:20 GMT", 5: 31}
    assert resolve(REPOSITORY).path.read_bytes() == WEIGHTS
    assert waits == [7, 20, 31]


def test_a_hub_that_asks_for_an_hour_is_not_waited_for(hub):
    hub.busy = {1: 3600}
    with pytest.raises(ModelError, match="try again in 60 minutes"):
        resolve(REPOSITORY)


def test_a_server_that_ignores_ranges_still_gives_a_whole_file(hub):
    hub.honours_ranges, hub.faults = False, [drop_after(600_000)]
    assert resolve(REPOSITORY).path.read_bytes() == WEIGHTS
    assert offsets(hub) == [0, 600_000]


def interrupt_a_pull(hub):
    hub.faults = [drop_after(600_000), drop_after(0), drop_after(0)]
    with pytest.raises(ModelError, match="next pull resumes"):
        resolve(REPOSITORY)
    hub.transfers.clear()


def test_a_failed_pull_leaves_no_model_and_resumes_even_after_an_unrelated_push(hub, folder):
    interrupt_a_pull(hub)
    assert not list(folder.rglob("*.gguf"))
    hub.publish(REPOSITORY, {FILE: WEIGHTS, "README.md": b"A fine model"})
    assert resolve(REPOSITORY).path.read_bytes() == WEIGHTS
    assert offsets(hub) == [600_000]


@pytest.mark.parametrize("gives_hashes", [True, False])
def test_two_versions_of_a_file_are_never_joined(hub, gives_hashes):
    hub.gives_hashes = gives_hashes
    interrupt_a_pull(hub)
    newer = b"GGUF" + bytes(len(WEIGHTS) - 4)
    hub.publish(REPOSITORY, {FILE: newer})
    assert resolve(REPOSITORY).path.read_bytes() == newer
    assert offsets(hub) == [0]


def test_a_killed_process_leaves_a_download_that_resumes(hub, folder, start_pull):
    hub.faults = [hub.stall]
    process = start_pull()
    while not any(path.stat().st_size for path in folder.glob(".partial*/*")):
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()

    assert not list(folder.rglob("*.gguf"))
    assert resolve(REPOSITORY).path.read_bytes() == WEIGHTS
    assert len(hub.transfers) == 2
    assert offsets(hub)[1] > 0


def test_two_processes_download_once(hub, folder, start_pull):
    hub.faults = [hub.stall]
    first = start_pull()
    while not hub.transfers:
        assert first.poll() is None
        time.sleep(0.01)
    second = start_pull()
    assert "Waiting for another pull" in second.stderr.readline()
    hub.released.set()

    assert [process.stdout.read().strip() for process in (first, second)] == [str(folder / FILE)] * 2
    assert (folder / FILE).read_bytes() == WEIGHTS
    assert len(hub.transfers) == 1


def test_damage_is_retried_once_and_never_kept(hub, folder):
    hub.faults = [damage] * 3
    with pytest.raises(ModelError, match="damaged"):
        resolve(REPOSITORY)
    assert not [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
    assert resolve(REPOSITORY).path.read_bytes() == WEIGHTS


def test_a_truncated_model_is_pulled_again():
    os.truncate(resolve(REPOSITORY).path, 1000)
    assert resolve(REPOSITORY).path.read_bytes() == WEIGHTS


@pytest.mark.parametrize("record", ["", "[]", '{"format": 1, "models": {"Q4_K_M": 3}}'])
def test_a_damaged_record_costs_no_download(hub, folder, record):
    resolve(REPOSITORY)
    (folder / ".pulled.json").write_text(record)
    assert resolve(REPOSITORY).path.read_bytes() == WEIGHTS
    assert len(hub.transfers) == 1


def test_a_newer_record_is_not_overwritten(folder):
    resolve(REPOSITORY)
    (folder / ".pulled.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(ModelError, match="newer Reame"):
        resolve(REPOSITORY)


def test_a_split_model_is_pulled_whole_and_mended_by_the_part(hub, folder):
    files = {f"Q8_0/m-{part:05}-of-00003.gguf": b"GGUF%d" % part for part in (1, 2, 3)}
    hub.publish(REPOSITORY, files)
    model = resolve(REPOSITORY)
    assert model.parts == tuple(folder / name for name in files)
    model.parts[1].unlink()
    assert [part.read_bytes() for part in resolve(REPOSITORY).parts] == list(files.values())
    assert len(hub.transfers) == 4


@pytest.mark.parametrize(
    ("files", "quant", "chosen"),
    [
        (["m-Q2_K.gguf", "m-Q4_K_M.gguf", "m-Q8_0.gguf"], None, "m-Q4_K_M.gguf"),
        (["m-Q2_K.gguf"], None, "m-Q2_K.gguf"),
        (["m-BF16.gguf", "m-F16.gguf"], "f16", "m-F16.gguf"),
        (["m-Q6_K_L.gguf", "m-Q6_K.gguf"], "Q6_K", "m-Q6_K.gguf"),
        (["mtp-m-Q4_K_M.gguf", "x/mmproj-Q4_0.gguf", "imatrix.gguf", "m-Q2_K.gguf"], None, "m-Q2_K.gguf"),
        *(
            ([f"{head}-m-Q4_0.gguf", "m-Q8_0.gguf"], None, "m-Q8_0.gguf")
            for head in ("eagle3", "dflash", "dspark")
        ),
        (["eagle3-m-Q8_0.gguf", "m-Q8_0.gguf"], "q8_0", "m-Q8_0.gguf"),
        *((["m-4k-fp16.gguf", "m-4k-q4.gguf"], quant, "m-4k-q4.gguf") for quant in (None, "q4", "m-4k-q4")),
        (["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf", "m-Q8_0.gguf"], None, "m-Q8_0.gguf"),
        (["small-Q8_0.gguf", "large-Q8_0.gguf"], "large-q8_0", "large-Q8_0.gguf"),
        (["model.safetensors", "m-Q8_0.gguf"], None, "m-Q8_0.gguf"),
    ],
)
def test_the_right_file_is_chosen(hub, folder, files, quant, chosen):
    hub.publish(REPOSITORY, dict.fromkeys(files, b"GGUF"))
    assert resolve(REPOSITORY, quant=quant).parts == (folder / chosen,)


@pytest.mark.parametrize(
    ("files", "quant", "message"),
    [
        (["m-Q4_0.gguf", "m-F16.gguf", "mtp-m-Q8_0.gguf"], "Q8_0", "as Q8_0; choose from F16, Q4_0$"),
        (["small-Q8_0.gguf", "large-Q8_0.gguf"], None, "--quant: LARGE-Q8_0, SMALL-Q8_0"),
        (["m-00001-of-00002.gguf"], None, "lacks the file 'm-00002-of-00002.gguf'"),
        (["pytorch_model.bin", "mmproj-F16.gguf"], None, "neither"),
        (["../m.gguf", "a/../../m.gguf", "..\\m.gguf", "c:m.gguf", "m\x1b.gguf"], None, "neither"),
    ],
)
def test_a_repository_without_the_model_is_explained(hub, files, quant, message):
    hub.publish(REPOSITORY, dict.fromkeys(files, b"GGUF"))
    with pytest.raises(ModelError, match=message):
        resolve(REPOSITORY, quant=quant)
    assert not hub.transfers


def test_an_absolute_name_from_the_hub_is_ignored(hub, tmp_path, folder):
    hub.publish(REPOSITORY, {str(tmp_path / FILE): b"GGUF", "m-Q8_0.gguf": b"GGUF"})
    assert resolve(REPOSITORY).path == folder / "m-Q8_0.gguf"


def test_a_file_that_is_no_gguf_is_not_kept(hub, folder):
    hub.publish(REPOSITORY, {FILE: b"<html>"})
    with pytest.raises(ModelError, match="not a GGUF"):
        resolve(REPOSITORY)
    assert not (folder / FILE).exists()


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        ((404, "RepoNotFound"), "not found"),
        ((401, ""), "not found"),
        ((403, ""), "refused"),
        ((403, "GatedRepo"), "gated"),
        ((500, ""), "HTTP 500"),
        ((200, ""), "did not answer as a model hub"),
    ],
)
def test_a_refusal_is_explained_and_leaves_nothing(hub, reame_home, refusal, message):
    hub.refusal = refusal
    with pytest.raises(ModelError, match=message):
        resolve(REPOSITORY)
    assert not reame_home.exists()


def test_a_token_opens_a_gated_repository(hub, monkeypatch):
    hub.token = "hf_accepted"
    with pytest.raises(ModelError, match=r"gated.*HF_TOKEN"):
        resolve(REPOSITORY)
    monkeypatch.setenv("HF_TOKEN", hub.token)
    assert resolve(REPOSITORY).path.read_bytes() == WEIGHTS


def test_offline_mode_is_respected(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        resolve(REPOSITORY)
    assert hub.requests == 0


def test_an_unreachable_hub_is_explained(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelError, match=f"cannot download {REPOSITORY} from {hub.url}"):
        resolve(REPOSITORY)


def test_a_model_that_cannot_fit_is_not_started(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(ModelError, match=r"not enough disk space.*1 MB needed"):
        resolve(REPOSITORY)
    assert not hub.transfers


def test_a_write_that_fails_midway_is_explained_and_resumed(hub):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, limits[1]))
    try:
        with pytest.raises(ModelError, match="too large"):
            resolve(REPOSITORY)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert resolve(REPOSITORY).path.read_bytes() == WEIGHTS
    assert offsets(hub) == [0, 600_000]


def test_a_draft_head_that_was_recorded_as_the_model_gives_way_to_the_model(hub, monkeypatch):
    hub.publish("acme/heads", {"eagle3-m-Q4_0.gguf": b"GGUF head", "m-Q8_0.gguf": b"GGUF model"})
    with monkeypatch.context() as earlier:
        earlier.setattr("reame.models.selection._COMPANION", re.compile("mmproj"))
        assert resolve("acme/heads").path.name == "eagle3-m-Q4_0.gguf"

    assert resolve("acme/heads").path.name == "m-Q8_0.gguf"
