import re
import subprocess
import sys

import pytest

from reame.cli import app
from reame.errors import ConfigError
from reame.host.neighbours import Meter
from reame.host.stopwatch import Speed
from tests.support.server import run_reame, serving
from tests.support.tiny_models import FAMILIES


@pytest.fixture
def reame(capsys):
    def run(*args):
        app(list(map(str, args)), standalone_mode=False)
        return capsys.readouterr().out

    return run


def test_doctor_alone_shows_the_host_and_a_running_engine(tmp_path, tiny_model):
    with serving(tmp_path, "run", tiny_model("llama")) as server:
        done = run_reame(tmp_path, "doctor")
    assert done.returncode == 0
    assert re.search(r"Bandwidth +\d+\.\d GB/s", done.stdout)
    assert re.search(rf"Engine {server.process.pid} +\d+ MiB resident", done.stdout)


def test_doctor_gives_every_value_its_reason_and_leaves_nothing(reame, reame_home, tiny_model):
    shown = reame("doctor", tiny_model("llama"), "--parallel", 3)

    assert re.search(r"context_length +1024 +the model's own limit, at 1 MiB of KV", shown)
    assert re.search(r"parallel +3 +set", shown)
    assert "the first start measures it" in shown
    assert re.search(r"it fits.*\nSpeed +bandwidth allows \d+\.\d tokens/s", shown)
    assert not reame_home.exists()


def test_doctor_fails_for_a_model_that_does_not_fit(tmp_path, smollm2):
    done = run_reame(tmp_path, "doctor", smollm2, "--ctx", 1 << 24)

    assert done.returncode == 1
    assert "NOT FIT" in done.stdout
    assert "smaller --ctx" in done.stderr


@pytest.mark.parametrize("family", FAMILIES)
def test_tune_times_both_kernels_and_doctor_shows_what_it_saved(reame, tiny_model, monkeypatch, family):
    monkeypatch.setattr(Meter, "taken", lambda _: 0)

    shown = reame("tune", tiny_model(family))

    assert re.search(r"\nauto +1 +[\d.]+ +\d+\n.*stock +1 ", shown, re.DOTALL)
    decode, prefill = re.search(r"(\d+) to decode, (\d+) to prefill", shown).groups()
    expected = rf"threads +{decode} +measured by reame tune\nprefill_threads +{prefill} .*tune found"
    assert re.search(expected, reame("doctor", tiny_model(family)), re.DOTALL)


def test_tune_says_when_stock_would_be_faster(reame, tiny_model, monkeypatch):
    speeds = {"auto": Speed(0.03, 0.001), "stock": Speed(0.02, 0.002)}
    monkeypatch.setattr(Meter, "taken", lambda _: 0)
    monkeypatch.setattr("reame.startup.kernels._time", lambda plan, *_: {1: speeds[plan.settings.kernels]})

    shown = reame("tune", tiny_model("llama"))

    assert "To decode, --kernels stock would be faster here: 1.50x" in shown
    assert "To prefill, Reame's kernels are 2.00x as fast" in shown


def test_tune_on_a_busy_machine_saves_nothing(reame, reame_home, tiny_model, monkeypatch):
    monkeypatch.setattr(Meter, "taken", lambda _: 999)

    with pytest.raises(ConfigError, match="Nothing was saved"):
        reame("tune", tiny_model("llama"))
    assert not reame_home.exists()


def test_bench_prices_each_rate_and_leaves_nothing(reame, reame_home, tiny_model):
    shown = reame("bench", tiny_model("llama"), "--threads", 1, "--watts", 3600, "--price-kwh", 100)

    rows = re.findall(r"^(Prefill|Decode|First request|Later requests) .* ([\d.]+) +([\d.]+)$", shown, re.M)
    assert len(rows) == 4
    for _, rate, cost in rows:
        assert float(cost) == pytest.approx(1e5 / float(rate), rel=0.01)
    assert not reame_home.exists()


def test_bench_fits_the_smallest_context(reame, smollm2):
    assert "Later requests" in reame("bench", smollm2, "--threads", 1, "--ctx", 64)


@pytest.mark.parametrize("flags", [["--watts", 5], ["--watts", "nan", "--price-kwh", 1]], ids=str)
def test_bench_refuses_half_a_price(reame, flags):
    with pytest.raises(ConfigError, match="--price-kwh"):
        reame("bench", "any.gguf", *flags)


@pytest.mark.parametrize("args", [["--help"], ["list"], ["doctor", "--help"]], ids=str)
def test_help_and_the_list_load_neither_the_engine_nor_any_heavy_library(args):
    command = [sys.executable, "-X", "importtime", "-m", "reame", *args]
    imported = set(
        re.findall(r"\| +(\S+)$", subprocess.run(command, capture_output=True, text=True).stderr, re.M)
    )

    assert "typer" in imported
    assert not imported & {"reame._native", "numpy", "fastapi", "huggingface_hub", "psutil"}
