"""Prefix reuse on tiny models of every family, through the real llama.cpp."""

import numpy as np
import pytest

from reame import Engine, _native
from tests.memory.helpers import requests_held
from tests.support.tiny_models import FAMILIES

RECURRENT = {"qwen35", "lfm2"}
# Several blocks and several sliding windows long, and a multiple of neither.
RULES = [32 + token for token in np.random.default_rng(0).integers(0, 90, 203).tolist()]
OPTIONS = {"temperature": 0, "max_tokens": 12, "ignore_eos": True}

every_family = pytest.mark.parametrize("family", FAMILIES)
every_kv_type = pytest.mark.parametrize("kv_type", ["f16", "q8_0", "q4_0"])


def backend_of(path, kv_type="f16"):
    return _native.LlamaBackend(_native.Model(str(path)), cells=512, kv_type=kv_type)


def run(backend, slot, tokens, start=0):
    last = len(tokens) - 1
    return backend.run([(token, start + i, slot, i == last) for i, token in enumerate(tokens)])[0]


def engine_of(path, **settings):
    return Engine(path, **{"threads": 1, "replay": False} | settings)


@every_family
@every_kv_type
def test_restored_cells_give_the_logits_of_recomputed_ones(tiny_model, family, kv_type):
    computing, restoring = backend_of(tiny_model(family), kv_type), backend_of(tiny_model(family), kv_type)
    run(computing, 0, RULES)
    size = computing.limits.block_tokens
    for begin in range(0, len(RULES), size):
        end = min(begin + size, len(RULES))
        assert restoring.restore_cells(3, begin, end, computing.save_cells(0, begin, end))
    if family in RECURRENT:
        assert restoring.restore_state(3, computing.save_state(0))
    expected = run(computing, 0, [65, 66], len(RULES))
    np.testing.assert_array_equal(run(restoring, 3, [65, 66], len(RULES)), expected)
    assert not np.allclose(run(restoring, 4, [65, 66]), expected, atol=0.01)


@every_family
def test_a_block_holds_its_own_range_and_no_more(tiny_model, family):
    backend = backend_of(tiny_model(family))
    run(backend, 0, RULES)
    short, early, late = (
        len(backend.save_cells(0, begin, end)) for begin, end in [(0, 16), (0, 32), (160, 192)]
    )
    assert early == late == pytest.approx(2 * short, rel=0.05)


@every_family
def test_cells_that_are_cut_short_or_for_other_positions_are_refused(tiny_model, family):
    backend = backend_of(tiny_model(family))
    run(backend, 0, RULES)
    saved = backend.save_cells(0, 0, 32)
    assert not backend.restore_cells(1, 0, 32, saved[: len(saved) // 2])
    if family not in RECURRENT:
        assert not backend.restore_cells(1, 0, 32, backend.save_cells(0, 32, 64))
    np.testing.assert_array_equal(run(backend, 1, [65]), run(backend_of(tiny_model(family)), 0, [65]))


@every_family
@every_kv_type
def test_shared_rules_are_cached_to_the_token_and_after_a_restart(tiny_model, family, kv_type):
    prompts = [[*RULES, *[letter] * 20] for letter in b"ABCD"]
    with engine_of(tiny_model(family), kv_cache_type=kv_type) as engine:
        replies = [engine.complete(prompt, **OPTIONS) for prompt in prompts[:3]]
    with engine_of(tiny_model(family), kv_cache_type=kv_type) as engine:
        replies.append(engine.complete(prompts[3], **OPTIONS))
    second = 0 if family in RECURRENT else len(RULES)  # There it learns where the prompts part.
    assert [reply.usage.cached_tokens for reply in replies] == [0, second, len(RULES), len(RULES)]
    if kv_type == "f16":
        with engine_of(tiny_model(family), speculation="off") as engine:
            cold = [engine.complete(prompt, cache_prompt=False, **OPTIONS) for prompt in prompts]
        assert [reply.tokens for reply in replies] == [reply.tokens for reply in cold]


@every_family
def test_generated_tokens_are_cached_after_a_restart(tiny_model, family):
    with engine_of(tiny_model(family)) as engine:
        turn = [*RULES, *engine.complete(RULES, **OPTIONS).tokens, 65, 66]
    with engine_of(tiny_model(family)) as engine:
        reply = engine.complete(turn, **OPTIONS)
        assert reply.usage.cached_tokens == len(turn) - 3
        assert reply.tokens == engine.complete(turn, cache_prompt=False, **OPTIONS).tokens


@every_family
def test_a_breakpoint_inside_a_message_is_cached_from_the_second_request(tiny_model, family):
    def ask(engine, document):
        rules = {
            "type": "text",
            "text": bytes(RULES).decode(),
            "prompt_cache_breakpoint": {"mode": "explicit"},
        }
        return engine.chat(
            [{"role": "user", "content": [rules, {"type": "text", "text": document}]}], **OPTIONS
        )

    with engine_of(tiny_model(family)) as engine:
        first = ask(engine, "A" * 30)
    with engine_of(tiny_model(family)) as engine:
        second = ask(engine, "B" * 30)
    after_rules = 30 + len("\n") + len("assistant\n") + 2  # Two control tokens, and a byte a token.
    assert second.usage.cached_tokens == first.usage.prompt_tokens - after_rules


def test_a_sliding_window_model_resumes_anywhere_while_its_pool_turns_over(tiny_model):
    lengths = range(110, 70, -5)
    prompts = [[*RULES[:length], *[length + 60] * 150] for length in lengths]
    with engine_of(tiny_model("gemma"), context_length=384, cache_mb=0, ram_cache_mb=0) as engine:
        replies = [engine.complete(prompt, **OPTIONS) for prompt in prompts]
        cold = [engine.complete(prompt, cache_prompt=False, **OPTIONS) for prompt in prompts]
    assert [reply.usage.cached_tokens for reply in replies] == [0, *lengths[1:]]
    assert [reply.tokens for reply in replies] == [reply.tokens for reply in cold]


@every_family
def test_users_at_once_under_a_tight_budget_get_their_own_answers(tiny_model, family):
    options = OPTIONS | {"max_tokens": 100}
    with engine_of(tiny_model(family), context_length=384, speculation="off") as engine:
        for attempt in range(30):  # On a busy host, a request may finish before the next has started.
            prompts = [[*RULES[:100], *[letter] * 4, 65 + attempt] for letter in b"ABCDEF"]
            with requests_held(engine):
                generations = [engine.submit(prompt, **options) for prompt in prompts]
            together = [each.result() for each in generations]
            for prompt, reply in zip(prompts, together, strict=True):
                assert reply.tokens == engine.complete(prompt, cache_prompt=False, **options).tokens
            if engine.stats().preemptions:
                return
    pytest.fail("No request was preempted.")


@every_family
def test_a_saved_session_goes_on_without_prefill_and_without_the_cache(tiny_model, family):
    with engine_of(tiny_model(family), cache_mb=0) as engine:
        session = engine.sessions.create().id
        first = engine.complete(RULES, session=session, **OPTIONS)
        engine.sessions.save(session)
    with engine_of(tiny_model(family), cache_mb=0) as engine:
        engine.sessions.load(session)
        second = engine.complete([65, 66], session=session, **OPTIONS)
        assert engine.stats().tokens_computed == 2
        whole = [*RULES, *first.tokens, 65, 66]
        assert second.tokens == engine.complete(whole, cache_prompt=False, **OPTIONS).tokens
