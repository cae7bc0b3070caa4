from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from reame.cli import app
from reame.cli.batch import workers
from tests.support.batches import Parrot


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def parrot(monkeypatch):
    """It takes the model's place."""
    worker = Parrot()
    monkeypatch.setattr(workers, "_local", lambda settings: nullcontext(worker))
    return worker


def overriding(args):
    """A test may replace a flag of its usual job by giving it again, which the command would refuse."""
    for flag in ("-o", "--prompt", "--system", "--max-tokens", "--review"):
        while args.count(flag) > 1:
            del args[args.index(flag) : args.index(flag) + 2]
    return args


@pytest.fixture
def batch(capsys):
    """Runs `reame batch` in this process, so what the command would print as an error is raised."""

    def run(*args):
        capsys.readouterr()
        status = app(["batch", *overriding([*map(str, args)])], standalone_mode=False)
        printed = capsys.readouterr()
        return SimpleNamespace(status=status or 0, out=printed.out, err=printed.err)

    return run
