import json

import pytest

from reame import Engine, _native
from reame.cli import app
from reame.host.choices import Choices
from reame.host.ram import GIB, MIB, Ram
from reame.host.stopwatch import Speed
from reame.startup import kernels


@pytest.fixture
def start(tiny_model, monkeypatch):
    def engine(free=8 * GIB, family="llama", **settings):
        monkeypatch.setattr(Ram, "find", lambda: Ram(total=8 * GIB, free=free))
        with Engine(tiny_model(family), threads=1, **settings) as started:
            return started

    return engine


@pytest.mark.parametrize(
    ("first", "later", "kept"), [(8 * GIB, 170 * MIB, "f16"), (170 * MIB, 8 * GIB, "q8_0")]
)
def test_the_first_kv_type_outlives_a_change_in_free_memory(start, first, later, kept):
    before, after = start(first), start(later)

    assert (before.kv_type, after.kv_type) == (kept, kept)
    assert before.fingerprint == after.fingerprint
    assert before.context_length != after.context_length
    assert start(later, family="moe").kv_type != kept


def test_a_kv_type_that_is_set_wins_and_is_not_kept(start):
    given = [start(kv_cache_type="q4_0"), start(), start(kv_cache_type="q8_0"), start()]

    assert [engine.kv_type for engine in given] == ["q4_0", "f16", "q8_0", "f16"]


def test_a_choice_that_cannot_be_written_is_named(start, reame_home, caplog):
    reame_home.mkdir()
    (reame_home / "choices").touch()

    assert start().kv_type == "f16"
    assert "Set --kv-cache-type f16" in caplog.text


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            {"version": 1, "kv_cache_type": "q8_0", "kernels": "stock"},
            {"kv_cache_type": "q8_0", "kernels": "stock"},
        ),
        ({"version": 1, "kv_cache_type": ["q8_0"], "kernels": "auto"}, {"kernels": "auto"}),
        ({"version": 2, "kernels": "stock"}, {}),
        ([1], {}),
    ],
)
def test_version_1_opens_and_what_is_damaged_is_chosen_again(reame_home, content, expected):
    Choices([]).keep("kernels", "auto")
    [file] = (reame_home / "choices").iterdir()
    file.write_text(json.dumps(content))

    assert Choices([]).recall() == expected


@pytest.fixture
def amx(monkeypatch):
    """A CPU with AMX. Gives the speeds that the kernels are to show, and a list of those that were timed."""
    speeds, timed = {"auto": Speed(0.02, 0.002)}, []

    def time(plan, threads, rounds):
        timed.append(plan.settings.kernels)
        return dict.fromkeys(threads, speeds[plan.settings.kernels])

    monkeypatch.setattr(_native, "cpu_features", lambda: "AVX512,AMX_INT8,REPACK")
    monkeypatch.setattr(kernels, "_time", time)
    return speeds, timed


@pytest.mark.parametrize(
    ("stock", "faster"),
    [(Speed(0.02, 0.001), "stock"), (Speed(0.019, 0.0019), "auto"), (Speed(0.04, 0.001), "auto")],
    ids=["clearly", "barely", "in-prefill-alone"],
)
def test_with_amx_the_first_start_keeps_the_faster_kernels_for_good(
    start, amx, tiny_model, capsys, stock, faster
):
    speeds, timed = amx
    prints = {each: start(kernels=each).fingerprint for each in ("auto", "stock")}
    assert prints["auto"] != prints["stock"]
    assert not timed

    speeds["stock"] = stock
    assert start().fingerprint == prints[faster]
    assert timed == ["auto", "stock"] * 2

    speeds["auto"], speeds["stock"] = speeds["stock"], speeds["auto"]
    assert start().fingerprint == prints[faster]
    assert {each: start(kernels=each).fingerprint for each in prints} == prints
    assert len(timed) == 4
    app(["doctor", str(tiny_model("llama"))], standalone_mode=False)
    assert f"kernels {faster} the faster, kept" in " ".join(capsys.readouterr().out.split())


def test_kernels_are_timed_only_where_amx_could_be_used_and_the_result_kept(start, amx, monkeypatch):
    start(use_mmap=True)
    start(cache_mb=0)
    monkeypatch.setattr(_native, "cpu_features", lambda: "AVX512,REPACK")
    start()

    assert amx[1] == []


def test_the_real_timing_leaves_an_engine_that_answers(tiny_model, monkeypatch):
    monkeypatch.setattr(_native, "cpu_features", lambda: "AMX_INT8")
    with Engine(tiny_model("llama"), threads=1) as engine:
        assert len(engine.complete("Hi", max_tokens=3, temperature=0).tokens) == 3
    assert Choices([tiny_model("llama")]).recall().keys() == {"kernels", "kv_cache_type"}
