import functools
import logging
import os
from pathlib import Path

import pytest

from reame import _native
from reame.models import resolve
from tests.support.chats import write_talker
from tests.support.tiny_models import write_tiny_model

# Read before any test clears the REAME_* variables.
TEST_MODELS = Path(os.environ.get("REAME_TEST_MODELS") or "~/.cache/reame-tests").expanduser()


@pytest.fixture(scope="session", autouse=True)
def without_amx():
    """With AMX, a timing would choose the kernels of every new home."""
    features = _native.cpu_features().replace("AMX_INT8", "")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_native, "cpu_features", lambda: features)
        yield


@pytest.fixture(autouse=True)
def reame_home(tmp_path_factory, monkeypatch):
    """Keeps every test away from the user's own state and settings."""
    for name in list(os.environ):
        if name.startswith("REAME_"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("user") / "reame"
    monkeypatch.setenv("REAME_HOME", str(home))
    return home


def pull(name, quant):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REAME_HOME", str(TEST_MODELS))
        return resolve(name, quant=quant).path


@pytest.fixture(scope="session")
def smollm2():
    """The path of SmolLM2-135M-Instruct in Q8_0. It is downloaded once, and kept between runs."""
    return pull("smollm2-135m", "Q8_0")


@pytest.fixture(scope="session")
def smollm2_f16():
    return pull("smollm2-135m", "F16")


@pytest.fixture(scope="session")
def minilm():
    return pull("minilm", "Q8_0")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A function from a family in `tiny_models.FAMILIES` to the path of a random-weight GGUF."""
    folder = tmp_path_factory.mktemp("tiny-models")

    @functools.cache
    def path_of(family):
        return write_tiny_model(folder / f"tiny-{family}.gguf", family)

    return path_of


@pytest.fixture(scope="session")
def talker(tmp_path_factory):
    return write_talker(tmp_path_factory.mktemp("talker") / "talker.gguf")


@pytest.fixture
def no_unexpected_errors(caplog):
    """Our threads survive any exception by logging it, which would hide a fault from the tests."""
    yield
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture(params=[True, False], ids=["rewinding", "recurrent"])
def rewinds(request):
    return request.param
