"""Speculation through the Python API."""

import importlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import reame
from reame import Engine, _native
from tests.support.scripted import cold_reply, scripted_backend, scripted_engine

EXAMPLES = Path(__file__).parents[2] / "examples"
GREEDY = {"temperature": 0, "max_tokens": 60}
POEM = "Line one; and 2nd? Quartz jinx, vow by fog!"


def reciting(text, prompt="?", **script):
    return scripted_backend(script=list((prompt + text).encode()), **script)


def test_a_prediction_is_drafted_and_found_again_after_a_change():
    with scripted_engine(reciting(POEM)) as engine:
        reply = engine.complete(
            "?", temperature=0, max_tokens=len(POEM), prediction=POEM.replace("2nd", "third")
        )
    assert reply.text == POEM
    assert reply.usage.accepted_prediction_tokens > POEM.index("2nd")
    assert reply.usage.rejected_prediction_tokens > 0


def test_a_python_source_drafts_and_is_counted_under_its_own_name():
    def know_it_all(tokens):
        return list(POEM.encode()[len(tokens) - 1 :])

    with scripted_engine(reciting(POEM), draft_sources=[know_it_all]) as engine:
        assert engine.complete("?", temperature=0, max_tokens=len(POEM)).text == POEM
        assert engine.stats().drafts["custom-1"].accepted > len(POEM) / 2


@pytest.mark.parametrize(
    "source", [lambda _: 1 / 0, lambda _: "abc", lambda _: [-5], lambda _: [2**40], lambda _: None]
)
def test_a_source_that_misbehaves_costs_no_request(source):
    with scripted_engine(draft_sources=[source]) as engine:
        assert engine.complete("abc", **GREEDY).text == cold_reply("abc", **GREEDY).text


@pytest.mark.parametrize("sources", [[3], print])
def test_what_is_no_source_is_refused(sources):
    with pytest.raises(reame.ConfigError, match=r"[Dd]raft.source"):
        scripted_engine(draft_sources=sources)


def test_a_slow_and_useless_source_is_soon_left_alone_and_stays_so_after_a_restart():
    calls = []

    def dawdle(tokens):
        calls.append(len(tokens))
        time.sleep(0.002)
        return [0]

    with scripted_engine(draft_sources=[dawdle]) as engine:
        engine.complete("abc", temperature=0, max_tokens=500)
    assert calls and sum(length > 250 for length in calls) <= 32  # A few probes.
    calls.clear()
    with scripted_engine(draft_sources=[dawdle]) as engine:
        engine.complete("xyz", temperature=0, max_tokens=20)
    assert calls == []


def test_the_python_example_drafts(smollm2):
    run = subprocess.run(
        [sys.executable, EXAMPLES / "draft_source.py", smollm2], capture_output=True, text=True
    )
    assert " red blue green pink" * 5 in run.stdout, run.stderr
    assert "accepted=" in run.stdout and "accepted=0" not in run.stdout


def test_the_cython_example_drafts(tmp_path, monkeypatch):
    shutil.copy(EXAMPLES / "compiled_source.pyx", tmp_path)
    build = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "compiled_source.pyx"]
    environment = os.environ | {"CFLAGS": "-O0", "PYTHONPATH": str(Path(reame.__file__).parents[1])}
    subprocess.run(build, cwd=tmp_path, env=environment, check=True, capture_output=True)
    monkeypatch.syspath_prepend(tmp_path)
    source = importlib.import_module("compiled_source").go_round_again
    with scripted_engine(reciting("wxyz" * 20, prompt="wxyz"), draft_sources=[source]) as engine:
        assert engine.complete("wxyz", **GREEDY).text == "wxyz" * 15
        assert engine.stats().drafts["custom-1"].accepted > 30


@pytest.mark.parametrize("rewinds", [True, False])
def test_a_draft_model_serves_users_at_once_and_changes_no_answer(rewinds):
    target = scripted_backend(rewinds=rewinds)
    twin = _native.ModelSource(scripted_backend(rewinds=rewinds), target)
    prompts = [f"The same rules, then row {number}" for number in range(6)]
    with scripted_engine(target, draft_source=twin) as engine:
        replies = list(engine.map(prompts, **GREEDY))
        model = engine.stats().drafts["model"]
    assert [reply.text for reply in replies] == [cold_reply(prompt, **GREEDY).text for prompt in prompts]
    assert model.accepted == model.drafted > 0  # A twin is wrong only if its own KV is.


def test_a_real_draft_model_changes_no_answer(smollm2, smollm2_f16):
    story = [{"role": "user", "content": "Tell a story about a lighthouse."}]
    with Engine(smollm2, speculation="off", cache_mb=0) as engine:
        expected = engine.chat(story, temperature=0, max_tokens=24).text
    with Engine(smollm2, draft_model=smollm2_f16, speculation_mode="model") as engine:
        assert engine.chat(story, temperature=0, max_tokens=24).text == expected
        assert engine.stats().drafts["model"].accepted > 0


def test_a_draft_model_with_another_vocabulary_is_refused_by_name(smollm2, tiny_model):
    with pytest.raises(reame.ModelError, match=r"tiny-llama cannot draft for .*vocabulary"):
        Engine(smollm2, draft_model=tiny_model("llama"))


@pytest.mark.parametrize(
    "settings", [{"speculation_mode": "model"}, {"speculation_mode": "lookup", "draft_model": "x"}]
)
def test_a_mode_that_contradicts_the_draft_model_is_refused(tiny_model, settings):
    with pytest.raises(reame.ConfigError, match="draft model"):
        Engine(tiny_model("llama"), **settings)


@pytest.mark.parametrize("family", ["gemma", "qwen35", "lfm2"])
def test_sliding_window_and_hybrid_models_take_back_rejected_drafts(tiny_model, family):
    prompt, options = (
        list(b"A prompt that is longer than the sliding window is."),
        GREEDY | {"ignore_eos": True},
    )
    with Engine(tiny_model(family), threads=1, speculation="off", cache_mb=0) as engine:
        expected = list(engine.complete(prompt, **options).tokens)
    misleading = [token if place % 7 else token ^ 1 for place, token in enumerate(expected)]

    def mostly_right(tokens):
        return misleading[len(tokens) - len(prompt) :]

    with Engine(tiny_model(family), threads=1, draft_sources=[mostly_right]) as engine:
        reply = engine.complete(prompt, **options)
        assert list(reply.tokens) == expected
        assert 0 < reply.timings.draft_n_accepted < reply.timings.draft_n
        assert engine.complete([*prompt, *expected, 65], **options).timings.prompt_n <= 2


def test_a_running_engine_drafts_from_what_another_has_generated():
    expected = cold_reply("abc", **GREEDY)
    with scripted_engine(replay=False) as listener:
        source = listener._runtime.memory.tries.source(listener._runtime.memory.identity.origin("default"))
        listener._runtime.memory.tiers.writer.flush()
        with scripted_engine() as speaker:
            speaker.complete("abc", **GREEDY)
        for _ in range(1000):
            if source.guess(list(b"abc")):
                break
            time.sleep(0.01)
        assert listener.complete("abc", **GREEDY).text == expected.text
        assert listener.stats().drafts["archive"].accepted > 20
        listener.complete("abc", cache_salt="another", **GREEDY)
        assert listener.stats().drafts["archive"].accepted < 60
