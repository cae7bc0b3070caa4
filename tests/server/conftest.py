import pytest

from tests.support.hosted import hosting
from tests.support.scripted import scripted_engine
from tests.support.server import serving


def pytest_configure(config):
    # The openai client says this one word of /v1/completions, which editors and evaluation tools still use.
    config.addinivalue_line("filterwarnings", "ignore:deprecated$:DeprecationWarning")


@pytest.fixture
def engine():
    with scripted_engine() as engine:
        yield engine


@pytest.fixture
def hosted(engine):
    with hosting(engine) as server:
        yield server


@pytest.fixture(scope="session")
def server(smollm2, tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    # Without replay, or tests that send a request twice would compare a reply with itself.
    flags = ("--ctx", 4096, "--parallel", 2, "--no-replay")
    with serving(home, "run", smollm2, *flags, api_key="open-sesame") as server:
        yield server


@pytest.fixture(scope="session", params=["llama", "qwen35"])
def tiny_server(request, tiny_model, tmp_path_factory):
    """A token is a byte. The second model is recurrent, and so resumes only at checkpoints."""
    home = tmp_path_factory.mktemp("tiny-server")
    with serving(home, "run", tiny_model(request.param), "--system", "Be brief.") as server:
        yield server
