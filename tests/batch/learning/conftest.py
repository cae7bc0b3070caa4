from types import SimpleNamespace

import pytest

from reame.cli import app
from reame.cli.batch import places
from reame.cli.task import answer
from reame.tasks.store import TaskStore
from tests.support.tasks import start


@pytest.fixture(autouse=True)
def loads(monkeypatch):
    """The engines that were started, each on the scripted backend."""
    engines = []

    def load(settings):
        engines.append(start())
        return engines[-1]

    monkeypatch.setattr(places, "load_engine", load)
    monkeypatch.setattr(answer, "load_engine", load)
    monkeypatch.setattr("sys.stdin", None)
    return engines


@pytest.fixture
def reame(capsys):
    """Runs a command in this process, so what it would print as an error is raised."""

    def run(line, *more):
        capsys.readouterr()
        status = app([*line.split(), *map(str, more)], standalone_mode=False)
        printed = capsys.readouterr()
        return SimpleNamespace(status=status or 0, out=printed.out, err=printed.err)

    return run


@pytest.fixture
def taught(reame_home):
    """The values of a task's examples, by their texts."""
    return lambda name="mail": {each.text: each.values for each in TaskStore(reame_home).get(name).examples()}
