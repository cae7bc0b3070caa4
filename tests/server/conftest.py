import pytest

from tests.support.server import serving


def pytest_configure(config):
    # The openai client says this one word of /v1/completions, which editors and evaluation tools still use.
    config.addinivalue_line("filterwarnings", "ignore:deprecated$:DeprecationWarning")


@pytest.fixture(scope="session")
def server(smollm2, tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    with serving(home, "run", smollm2, "--ctx", 4096, "--parallel", 2, api_key="open-sesame") as server:
        yield server
