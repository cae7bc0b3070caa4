import subprocess
import sys

import pytest

from reame.errors import ModelError
from reame.models import CATALOG, LocalModel, is_pulled, resolve
from reame.models.selection import gguf_models

pytestmark = pytest.mark.usefixtures("hub")


def write_parts(folder, count):
    parts = tuple(folder / f"big-{part:05}-of-{count:05}.gguf" for part in range(1, count + 1))
    for part in parts:
        part.write_bytes(b"GGUF")
    return parts


@pytest.mark.parametrize("name", ["my.model.gguf", "folder/my.model.gguf", "~/my.model.gguf"])
def test_a_local_file_is_used_where_it_lies(name, tmp_path, monkeypatch, reame_home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    path = tmp_path / name.removeprefix("~/")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"GGUF")
    assert resolve(name) == LocalModel("my.model", path, (path,))
    assert not reame_home.exists()


def test_any_part_names_a_split_model(tmp_path):
    parts = write_parts(tmp_path, 3)
    assert {resolve(str(part)) for part in parts} == {LocalModel("big", parts[0], parts)}


def test_a_missing_part_is_named(tmp_path):
    parts = write_parts(tmp_path, 3)
    parts[1].unlink()
    with pytest.raises(ModelError, match=r"big-00002-of-00003\.gguf is missing"):
        resolve(str(parts[0]))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("smolm2-360m", r"did you mean smollm2-360m\?"),
        ("zzz", "unknown model 'zzz'. Give a name"),
        ("", "unknown model ''"),
        ("a\0b", "unknown model"),
        ("a/../b", "unknown model"),
        ("a/b..c", "not a valid repository name"),
        ("models/absent.gguf", "does not exist"),
        ("./absent", "does not exist"),
        ("~no-such-user/m.gguf", "does not exist"),
        ("x" * 5000, "too long|unknown model"),
        ("folder", "is a directory"),
        ("notes.txt", "is not a GGUF file"),
        ("empty.gguf", "is not a GGUF file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_name_is_explained_without_the_network(model, message, tmp_path, monkeypatch, hub):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "empty.gguf").touch()
    with pytest.raises(ModelError, match=message):
        resolve(model)
    assert hub.requests == 0


def test_a_quantisation_is_not_ignored_for_a_local_file(tmp_path):
    with pytest.raises(ModelError, match="local file"):
        resolve(str(write_parts(tmp_path, 1)[0]), quant="Q8_0")


def test_a_catalog_name_means_its_own_quantisation(hub):
    entry = next(entry for entry in CATALOG if entry.name == "tinyllama")
    hub.publish(entry.repository, {"t.Q4_K_M.gguf": b"GGUF4", "t.Q8_0.gguf": b"GGUF8"})
    assert resolve("tinyllama", quant="q8_0").path.read_bytes() == b"GGUF8"
    assert not is_pulled(entry)

    model = resolve("TinyLlama")
    assert (model.name, model.path.read_bytes()) == ("tinyllama", b"GGUF4")
    assert [entry for entry in CATALOG if is_pulled(entry)] == [entry]
    assert resolve(entry.repository).path == model.path


def test_a_drafter_is_pulled_once_along_with_its_model(hub):
    entry = next(entry for entry in CATALOG if entry.name == "gemma-4-e2b")
    files = {"g-Q4_0.gguf": b"GGUF4", "g-Q8_0.gguf": b"GGUF8", entry.drafter: b"GGUF head"}
    hub.publish(entry.repository, files)
    model = resolve(entry.name)
    assert (model.path.read_bytes(), model.drafter.read_bytes()) == (b"GGUF4", b"GGUF head")
    hub.requests = 0
    assert resolve(entry.name) == model
    assert hub.requests == 0

    model.path.unlink()  # The drafter alone is no model.
    assert resolve(entry.repository).path == model.path
    assert resolve(entry.name, quant="Q8_0").drafter == model.drafter
    assert len(hub.transfers) == 4


def test_a_model_whose_drafter_is_gone_from_the_hub_runs_without(hub):
    entry = next(entry for entry in CATALOG if entry.name == "gemma-4-e2b")
    hub.publish(entry.repository, {"g-Q4_0.gguf": b"GGUF4"})
    assert resolve(entry.name).drafter is None


@pytest.mark.parametrize(
    ("file", "quant"),
    [
        ("qwen2.5-1.5b-instruct-q4_k_m.gguf", "Q4_K_M"),
        ("tinyllama-1.1b-chat-v1.0.Q4_K_M.gguf", "Q4_K_M"),
        ("TriLM_3.9B_Unpacked-4.0B-TQ2_0.gguf", "TQ2_0"),
        ("Qwen3.6-35B-A3B-UD-Q4_K_M.gguf", "UD-Q4_K_M"),
        ("gemma-4-E2B-it-Q4_0.gguf", "Q4_0"),
        ("model_IQ2_XXS_imat.gguf", "IQ2_XXS"),
        ("model-MTP-bf16.gguf", "BF16"),
        ("model-fp16.gguf", "F16"),
        ("Q6_K/model.gguf", "Q6_K"),
        ("model.gguf", "MODEL"),
    ],
)
def test_the_quantisation_is_read_from_the_file_name(file, quant):
    assert gguf_models([file]) == {quant: [file]}


def test_a_pulled_model_is_found_without_the_heavy_libraries(hub):
    hub.publish("acme/m", {"m.gguf": b"GGUF"})
    resolve("acme/m")
    script = "import sys, reame.models; reame.models.resolve('acme/m'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"huggingface_hub", "gguf", "numpy", "rich", "filelock", "reame._native"} & set(modules)
