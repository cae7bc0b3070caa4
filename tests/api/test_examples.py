"""The examples that draft are run in test_drafting.py."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def output_of(smollm2, monkeypatch, capsys):
    def run(name):
        monkeypatch.setattr("sys.argv", [name, str(smollm2)])
        runpy.run_path(EXAMPLES / name)
        return capsys.readouterr().out

    return run


def test_extract(output_of):
    found = re.findall(r"Person\(name=.*, city='(\w+)'\) \((\d+) tokens", output_of("extract.py"))
    assert [(city, int(reused) > 0) for city, reused in found] == [("Turin", False), ("Malmo", True)]


def test_concurrent_streams(output_of):
    assert re.search(
        r"(?=.*France: '[^']*Paris)(?=.*Japan: '[^']*Tokyo)", output_of("concurrent_streams.py"), re.S
    )


def test_perplexity(output_of):
    sentence, jumble = (int(line.split()[0]) for line in output_of("perplexity.py").splitlines())
    assert 1 < sentence < jumble / 3
