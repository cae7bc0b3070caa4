import pytest

from reame.files.isolation import Isolation


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def in_process(monkeypatch):
    """Starting a parser's process takes longer than most tests do."""
    monkeypatch.setattr(Isolation, "run", lambda isolation, parse, *arguments: parse(*arguments))
