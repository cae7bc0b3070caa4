import pytest

from reame.memory.maintenance import Maintenance
from reame.request.options import Options
from tests.memory.helpers import GREEDY, ask, cold_tokens, flush, prose, requests_held, start, traces

pytestmark = pytest.mark.usefixtures("no_unexpected_errors")

PROMPT = prose(0, 30)
SEEDED = {"seed": 1, "max_tokens": 6}
CHANGES = {
    "max_tokens": 5,
    "temperature": 0.5,
    "top_p": 0.5,
    "top_k": 2,
    "min_p": 0.1,
    "seed": 2,
    "stop": "x",
    "presence_penalty": 1,
    "frequency_penalty": 1,
    "repeat_penalty": 2,
    "logit_bias": {7: 100},
    "ignore_eos": True,
    "schema": {"type": "boolean"},
    "grammar": 'root ::= "yes" | "no"',
    "cache_salt": "other",
    "cache_prompt": False,
    "logprobs": 1,
    "prompt_logprobs": True,
    "conclave": 2,
    "labels": ["a", "b"],
    "tenant": "other",
    "tool_choice": "none",
    "parallel_tool_calls": False,
}
IN_THE_PROMPT = {"continue_final_message", "system", "suffix", "tools", "thinking", "chat_template_kwargs"}
WITH_LABELS = {"label_template"}


@pytest.mark.parametrize("options", [GREEDY, SEEDED], ids=["greedy", "seeded"])
def test_a_reply_is_replayed_streamed_or_not_and_after_a_restart(options):
    with start(replay=True) as engine:
        first = engine.complete(PROMPT, **options)
        assert not first.timings.replayed
        assert engine.complete(PROMPT, **options).timings.replayed
    with start(replay=True) as engine:
        stream = engine.stream(PROMPT, user="ann", **options)
        assert "".join(stream) == first.text
        again = stream.result()
        assert engine.stats().tokens_generated == 0
    assert again.timings.replayed
    assert (again.text, again.tokens, again.finish_reason) == (first.text, first.tokens, first.finish_reason)
    (savings,) = Maintenance.of(None).contents()[1].values()
    assert (savings.requests, savings.replays) == (3, 2)
    assert savings.saved_seconds > 0


def test_every_option_that_can_change_the_answer_is_a_miss():
    options = {field.alias or name for name, field in Options.model_fields.items()}
    assert (
        options - set(CHANGES)
        == {"user", "session", "prediction", "service_tier", "store"} | IN_THE_PROMPT | WITH_LABELS
    )
    with start(replay=True) as engine:
        engine.complete(PROMPT, **SEEDED)
        for name, value in CHANGES.items():
            assert not engine.complete(PROMPT, **SEEDED | {name: value}).timings.replayed, name
        assert not engine.complete(PROMPT + "!", **SEEDED).timings.replayed
    with start(replay=True, numerics="other") as engine:
        assert not engine.complete(PROMPT, **SEEDED).timings.replayed


@pytest.mark.parametrize(("replay", "options"), [(True, {"max_tokens": 6}), (False, GREEDY)])
def test_unseeded_sampling_never_replays_nor_does_anything_with_replay_off(replay, options):
    with start(replay=replay) as engine:
        with requests_held(engine):
            together = [engine.submit(PROMPT, **options) for _ in range(2)]
        replies = [*(each.result() for each in together), engine.complete(PROMPT, **options)]
        assert not any(reply.timings.replayed for reply in replies)
        assert engine.stats().tokens_generated == 18
    assert Maintenance.of(None).contents()[0]["replies"].entries == 0


@pytest.mark.parametrize("leaver", [0, 1])
@pytest.mark.parametrize("forgotten", ["ann", "bob", "cy"])
def test_identical_requests_in_flight_run_once_and_all_tag_what_is_left(leaver, forgotten):
    with start(replay=True) as engine:
        with requests_held(engine):
            streams = [engine.stream(PROMPT, user=name, **GREEDY) for name in ("ann", "bob", "cy")]
            left = streams.pop(leaver)
            left.cancel()
            assert left.result().finish_reason == "cancelled"
        for stream in streams:
            assert "".join(stream) == stream.result().text
            assert stream.result().tokens == cold_tokens(PROMPT)
        assert left.result().finish_reason == "cancelled"
        assert streams[-1].result().timings.replayed
        assert engine.stats().tokens_generated == 6
        flush(engine)
        assert traces(PROMPT)
        engine.forget(forgotten)
        assert engine.stats().disk_cache_bytes == engine.stats().ram_cache_bytes == 0


def test_a_cancelled_request_is_neither_joined_nor_replayed():
    with start(replay=True) as engine:
        with requests_held(engine):
            first, second = (engine.submit(PROMPT, **GREEDY) for _ in range(2))
            first.cancel()
            second.cancel()
            third = engine.submit(PROMPT, **GREEDY)
            assert first.result().finish_reason == second.result().finish_reason == "cancelled"
        assert not third.result().timings.replayed
        assert ask(engine, PROMPT).timings.replayed


def test_a_replay_continues_a_session():
    with start(replay=True) as engine:
        ask(engine, PROMPT)
        session = engine.sessions.create().id
        assert ask(engine, PROMPT, session=session).timings.replayed
        assert engine.sessions.get(session).tokens == len(PROMPT) + 6
