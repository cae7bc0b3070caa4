"""The Python API, on the scripted backend."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import reame
from tests.support.scripted import ByteTokenizer, cold_reply, scripted_backend, scripted_engine

HELLO = [{"role": "user", "content": "Hello"}]
GREEDY = {"temperature": 0, "max_tokens": 30}


@pytest.fixture
def engine():
    with scripted_engine(replay=False) as engine:
        yield engine


@pytest.fixture
def endless():
    """An engine whose requests run until they are stopped."""
    with scripted_engine(scripted_backend(cells=1_000_000), parallel=1, cache_mb=0) as engine:
        yield engine


def test_every_way_of_asking_gives_the_same_text(engine):
    async def ask():
        pieces = [piece async for piece in engine.stream(HELLO, **GREEDY)]
        return "".join(pieces), (await engine.achat(HELLO, **GREEDY)).text

    text = engine.chat(HELLO, **GREEDY).text
    assert text == "".join(engine.stream(HELLO, **GREEDY)) == cold_reply(HELLO, **GREEDY).text
    assert asyncio.run(ask()) == (text, text)


def test_text_and_token_ids_are_the_same_prompt(engine):
    tokens = engine.complete("abc", **GREEDY).tokens
    assert engine.complete(np.array([97, 98, 99]), **GREEDY).tokens == tokens
    assert asyncio.run(engine.acomplete([97, 98, 99], **GREEDY)).tokens == tokens


def test_map_and_threads_keep_each_answer_with_its_prompt(engine):
    prompts = [f"Row {number}" for number in range(50)]
    expected = [engine.complete(prompt, cache_prompt=False, **GREEDY).text for prompt in prompts]
    assert [reply.text for reply in engine.map(iter(prompts), **GREEDY)] == expected
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda prompt: engine.complete(prompt, **GREEDY).text, prompts)) == expected


@pytest.mark.parametrize(("max_tokens", "expected"), [(8, "a😀語"), (7, "a😀\ufffd"), (1, "a")])
def test_a_character_split_across_tokens_is_never_streamed_in_halves(max_tokens, expected):
    with scripted_engine(scripted_backend(script=list("?a😀語".encode()))) as engine:
        generation = engine.stream("?", temperature=0, max_tokens=max_tokens)
        assert "".join(generation) == generation.result().text == expected


def test_the_answer_is_cut_to_the_room_that_the_context_leaves():
    with scripted_engine(scripted_backend(cells=64)) as engine:
        for max_tokens in (None, 10**12):
            reply = engine.complete("x" * 60, max_tokens=max_tokens)
            assert (reply.usage.completion_tokens, reply.finish_reason) == (4, "length")


def test_an_oversize_prompt_is_refused_with_both_counts(engine):
    with pytest.raises(reame.RequestError, match=r"2000 tokens.*1024") as refusal:
        engine.stream("x" * 2000)
    assert refusal.value.code == "context_length_exceeded"


@pytest.mark.parametrize(
    ("prompt", "options", "param"),
    [
        ("", {}, "prompt"),
        (b"abc", {}, "prompt"),
        ([1.5], {}, "prompt"),
        ([258], {}, "prompt"),
        ("\ud800", {}, "prompt"),
        ([{"role": "pirate", "content": ""}], {}, "messages[0].role"),
        ([{"role": "user"}], {}, "messages[0].content"),
        ("a", {"temprature": 1}, "temprature"),
        ("a", {"temperature": float("nan")}, "temperature"),
        ("a", {"max_tokens": 0}, "max_tokens"),
        ("a", {"top_p": 1.5}, "top_p"),
        ("a", {"stop": ["\ud800"]}, "stop"),
        ("a", {"prediction": "\ud800"}, "prediction"),
        ("a", {"logit_bias": {999: 1}}, "logit_bias"),
    ],
)
def test_a_bad_request_names_its_field(engine, prompt, options, param):
    with pytest.raises(reame.RequestError) as refusal:
        engine.submit(prompt, **options)
    assert refusal.value.param == param


def test_leaving_a_stream_cancels_it_and_lets_the_next_request_run(endless):
    with endless.stream("a") as generation:
        next(iter(generation))
        queued = endless.submit("b", max_tokens=3)
    assert generation.result().finish_reason == "cancelled"
    assert queued.result().usage.completion_tokens == 3


def test_cancelling_a_task_cancels_its_request(endless):
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(endless.acomplete("a"), 0.05))
    assert endless.complete("b", max_tokens=3).usage.completion_tokens == 3


def test_a_task_cancelled_while_it_tokenises_leaves_no_request_running(endless, monkeypatch):
    tokenising, abandoned = threading.Event(), threading.Event()

    def encode(self, text, *, begins):
        tokenising.set()
        abandoned.wait()
        return [1]

    async def abandon():
        task = asyncio.create_task(endless.acomplete("a"))
        await asyncio.to_thread(tokenising.wait)
        task.cancel()
        await asyncio.wait([task])
        abandoned.set()

    monkeypatch.setattr(ByteTokenizer, "encode", encode)
    asyncio.run(abandon())
    assert endless.complete([2], max_tokens=3).usage.completion_tokens == 3
    assert endless.stats().tokens_generated < 100_000


def test_a_stream_keeps_its_engine_alive():
    assert "".join(scripted_engine().stream(HELLO, **GREEDY)) == cold_reply(HELLO, **GREEDY).text


def test_closing_fails_what_is_left_and_what_comes_later(endless):
    running, queued = endless.submit("a"), endless.stream("b")
    endless.close()
    for late in (running.result, lambda: list(queued), lambda: endless.complete("c")):
        with pytest.raises(reame.GenerationError, match="closed"):
            late()


def test_a_failed_pass_is_an_error_and_the_engine_goes_on():
    backend = scripted_backend()
    backend.fail_next_pass()
    with scripted_engine(backend) as engine:
        with pytest.raises(reame.GenerationError, match="as scripted"):
            engine.complete("abc", **GREEDY)
        assert engine.complete("abc", **GREEDY).text == cold_reply("abc", **GREEDY).text


def test_the_source_folder_explains_itself_when_it_hides_an_installed_copy():
    checkout = Path(__file__).parents[2]
    run = subprocess.run(
        [sys.executable, "-S", "-c", "import reame"], cwd=checkout, capture_output=True, text=True
    )
    assert "Run Python from another folder" in run.stderr


@pytest.mark.parametrize(
    "prompt", ["a" * 8_000_000, [{"role": "user", "content": "a" * 8_000_000}]], ids=["raw", "chat"]
)
def test_a_flood_of_text_is_refused_by_its_start(prompt):
    seen = []

    class Counting(ByteTokenizer):
        def encode(self, text, *, begins=True):
            seen.append(len(text))
            return super().encode(text)

    with scripted_engine(tokenizer=Counting()) as engine:
        for ask in (engine.submit, engine.warm):
            with pytest.raises(reame.RequestError, match=r"has about 8000000 tokens") as refusal:
                ask(prompt)
            assert refusal.value.code == "context_length_exceeded"
    assert sum(seen) < 1_000_000
