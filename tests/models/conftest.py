import threading

import pytest
from huggingface_hub import constants

from reame.models import download
from tests.models.mock_hub import MockHub


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Points this process and its children at a mock hub, and hides the user's token from it."""
    with MockHub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_TOKEN", "hf_nobody")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(download, "_PAUSES", (0, 0))
        threading.Thread(target=hub.serve_forever, kwargs={"poll_interval": 0.01}).start()
        yield hub
        hub.released.set()
        hub.shutdown()
