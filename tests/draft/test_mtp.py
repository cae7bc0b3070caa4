"""MTP heads on tiny models, through the real llama.cpp."""

import functools
import gc
import itertools

import numpy as np
import pytest

from reame import Engine, ModelError, _native, _testing
from reame.memory.kv.saving import THE_END
from tests.support.stepping import Stepper, accepted, drafted
from tests.support.tiny_heads import write_drafter, write_gemma, write_qwen

# Longer than a pass, and than several blocks and sliding windows.
TEXT = np.random.default_rng(0).integers(0, 256, 330).tolist()
SPARE = 5

both = pytest.mark.parametrize("family", ["qwen", "gemma"])
with_moe = pytest.mark.parametrize("family", ["qwen", "moe", "gemma"])


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Loads a tiny model in Q8_0, where our kernels make a result independent of a pass's width."""
    folder = tmp_path_factory.mktemp("heads")
    write_moe = functools.partial(write_qwen, experts=True)
    writers = {"qwen": write_qwen, "moe": write_moe, "gemma": write_gemma, "drafter": write_drafter}
    for name, write in writers.items():
        _native.quantize(str(write(folder / f"{name}-f32")), str(folder / name), "Q8_0", 1)
    return functools.cache(lambda name, **options: _native.Model(str(folder / name), **options))


@pytest.fixture
def backend_of(load):
    def make(family, *, head=True, **options):
        drafter = load("drafter") if head and family == "gemma" else None
        return _native.LlamaBackend(load(family, mtp=head), drafter=drafter, **{"cells": 1024} | options)

    return make


def entries(tokens, start=0, slot=0, logits=1):
    return [(token, start + i, slot, i >= len(tokens) - logits) for i, token in enumerate(tokens)]


def compute(backend, tokens, slot=0):
    for start in range(0, len(tokens), 256):
        backend.run(entries(tokens[start : start + 256], start, slot))
    return backend


def draft(backend, tokens, slot=0, length=3):
    """The head's logits along its own draft."""
    rows = []
    for place in range(length):
        token, _, logits = _testing.probe_guess(backend.head, tokens, drafted=place, slot=slot)
        tokens = [*tokens, token]
        rows.append(logits)
    return np.array(rows)


@pytest.fixture
def assert_cold(backend_of):
    """Checks a draft against that of a backend which has done nothing but compute the tokens."""

    def check(family, found, tokens):
        cold = draft(compute(backend_of(family), tokens[:-1]), tokens)
        np.testing.assert_array_equal(found, cold)

    return check


@with_moe
def test_drafts_are_those_of_llama_cpp(load, family):
    model = load(f"{family}-f32", own_kernels=False)
    drafter = load("drafter-f32", own_kernels=False) if family == "gemma" else None
    expected = _testing.probe_llama_cpp_drafts(model, drafter, TEXT[:120], prompt=70, length=4)

    backend = compute(_native.LlamaBackend(model, cells=256, drafter=drafter), TEXT[:70])
    found = []
    for position in range(70, 120):
        found.append(draft(backend, TEXT[: position + 1], length=4).argmax(axis=1).tolist())
        backend.run(entries([TEXT[position]], position))

    assert found == expected
    # The history matters, or this would prove little: the same token is followed by different guesses.
    followers = {pair for tokens in found for pair in itertools.pairwise(tokens)}
    assert len(followers) > len(dict(followers)) + 10


@both
def test_a_guess_is_the_likeliest_token_with_its_probability(backend_of, family):
    head = compute(backend_of(family), TEXT[:20]).head
    gc.collect()  # The head keeps its backend alive.
    token, share, logits = _testing.probe_guess(head, TEXT[:21], drafted=0, slot=0)
    assert token == logits.argmax()
    assert share == pytest.approx(1 / np.exp(logits - logits.max()).sum(), rel=1e-4)


@with_moe
def test_the_models_logits_keep_every_bit(backend_of, family):
    def logits(backend):
        rows = backend.run(entries(TEXT[:100]) + entries(TEXT[100:140], slot=1))
        for position in range(100, 112, 3):
            if backend.head:
                draft(backend, TEXT[: position + 1])
            rows += backend.run(entries(TEXT[position : position + 3], position, logits=3))
        return np.array(rows)

    np.testing.assert_array_equal(
        logits(backend_of(family, threads=2)), logits(backend_of(family, head=False))
    )


@both
def test_there_is_no_guess_where_the_slot_does_not_hold_the_prompt(backend_of, family):
    head = compute(backend_of(family), TEXT[:20]).head
    for length, slot in [(22, 0), (20, 0), (0, 0), (1, 1), (21, 1), (21, -1), (21, 1000)]:
        assert _testing.probe_guess(head, TEXT[:length], drafted=0, slot=slot) is None
    assert _testing.probe_guess(head, [*TEXT[:20], 10**6], drafted=0, slot=0) is None
    assert _testing.probe_guess(head, TEXT[:21], drafted=0, slot=0) is not None


@both
def test_it_catches_up_on_what_other_sources_drafted(backend_of, family):
    asked, skipped = (compute(backend_of(family), TEXT[:40]).head for _ in range(2))
    for place in range(5):
        expected = _testing.probe_guess(asked, TEXT[: 41 + place], drafted=place, slot=0)
    _testing.probe_guess(skipped, [*TEXT[:42], 7, 7], drafted=3, slot=0)  # A draft that was given up.

    assert _testing.probe_backlog(skipped, TEXT[:45], drafted=4, slot=0) == 2
    np.testing.assert_array_equal(_testing.probe_guess(skipped, TEXT[:45], drafted=4, slot=0)[2], expected[2])


@both
def test_it_catches_up_after_many_passes_unasked(backend_of, assert_cold, family):
    backend = compute(backend_of(family), TEXT[:10])
    for position in range(10, 90):
        backend.run(entries([TEXT[position]], position))
    assert_cold(family, draft(backend, TEXT[:91]), TEXT[:91])


@both
def test_sequences_in_one_batch_are_drafted_in_turn(backend_of, assert_cold, family):
    backend = backend_of(family, parallel=3)
    lines = [TEXT[:31], TEXT[50:121], TEXT[200:206]]
    backend.run([entry for slot, line in enumerate(lines) for entry in entries(line[:-1], slot=slot)])
    drafts, rows = [list(line) for line in lines], [[], [], []]
    for place in range(3):
        for slot, tokens in enumerate(drafts):
            token, _, logits = _testing.probe_guess(backend.head, tokens, drafted=place, slot=slot)
            tokens.append(token)
            rows[slot].append(logits)
    for line, found in zip(lines, rows, strict=True):
        assert_cold(family, found, line)


@both
def test_cells_out_of_order_give_the_same_drafts(backend_of, family):
    backend = compute(compute(backend_of(family), TEXT[100:200], slot=1), TEXT[:40])
    backend.truncate(1, 0)  # What follows lands in the cells before the first 40 tokens.
    backend.run(entries(TEXT[40:90], 40))
    cold = draft(compute(backend_of(family), TEXT[:90]), TEXT[:91])
    np.testing.assert_allclose(draft(backend, TEXT[:91]), cold, atol=0.05)


def verify(backend, computed, tokens, accepted, slot=0):
    """A pass over `tokens`, of which only the first `accepted` stand, undone as the engine does."""
    if backend.limits.rewinds:
        backend.run(entries(tokens, computed, slot, logits=len(tokens)))
        backend.truncate(slot, computed + accepted)
        return
    backend.share(slot, SPARE, computed)
    backend.run(entries(tokens, computed, slot, logits=len(tokens)))
    backend.truncate(slot, 0)
    backend.share(SPARE, slot, computed)
    backend.truncate(SPARE, 0)


@with_moe
def test_it_drafts_straight_after_a_rejection(backend_of, assert_cold, family):
    backend = compute(backend_of(family), TEXT[:40])
    draft(backend, TEXT[:41])
    verify(backend, 40, [*TEXT[40:43], 7, 7], accepted=3)
    assert_cold(family, draft(backend, TEXT[:44]), TEXT[:44])

    computed = 43 if backend.limits.rewinds else 40
    verify(backend, computed, [*TEXT[computed:45], 7], accepted=45 - computed)
    assert_cold(family, draft(backend, TEXT[:46]), TEXT[:46])


def test_a_rejected_pass_is_of_no_use_to_the_slots_next_sequence(backend_of):
    backend = compute(compute(backend_of("qwen"), TEXT[:40]), TEXT[100:140], slot=1)
    verify(backend, 40, TEXT[40:45], accepted=3)
    backend.truncate(0, 0)
    backend.share(1, 0, 40)
    assert _testing.probe_guess(backend.head, [*TEXT[100:140], *TEXT[40:44]], drafted=0, slot=0) is None


@both
def test_a_shared_prefix_drafts_as_a_computed_one_within_the_budget(backend_of, assert_cold, family):
    backend = compute(backend_of(family, cells=340), TEXT[:280])
    for slot in range(1, 9):
        backend.share(0, slot, 280)
        backend.run(entries([slot], 280, slot))
    backend.truncate(0, 0)
    assert_cold(family, draft(backend, [*TEXT[:280], 8, 9], slot=8), [*TEXT[:280], 8, 9])


def restore(source, target, length, slot, cut=0):
    size = source.limits.block_tokens
    for begin in range(0, length, size):
        end = min(begin + size, length)
        saved = source.save_cells(0, begin, end)
        assert target.restore_cells(slot, begin, end, saved[: len(saved) - cut])
    if not source.limits.rewinds:
        saved = source.save_state(0)
        assert target.restore_state(slot, saved[: len(saved) - cut])
    return target


@both
@pytest.mark.parametrize("kv_type", ["f16", "q8_0"])
def test_a_restored_prefix_drafts_as_a_computed_one(backend_of, family, kv_type):
    source = compute(backend_of(family, kv_type=kv_type), TEXT[:270])
    target = restore(source, backend_of(family, kv_type=kv_type), 270, slot=3)
    if family == "qwen":
        np.testing.assert_array_equal(draft(target, TEXT[:271], slot=3), draft(source, TEXT[:271]))
    source.run(entries([TEXT[270]], 270))
    target.run(entries([TEXT[270]], 270, slot=3))
    np.testing.assert_array_equal(draft(target, TEXT[:272], slot=3), draft(source, TEXT[:272]))


def test_damage_to_the_heads_saved_cells_costs_only_drafts(backend_of):
    source = compute(backend_of("qwen"), TEXT[:100])
    target = restore(source, backend_of("qwen"), 100, slot=0, cut=8)
    assert _testing.probe_guess(target.head, TEXT[:101], drafted=0, slot=0) is None
    step = entries([TEXT[100]], 100)
    np.testing.assert_array_equal(target.run(step), source.run(step))
    assert not np.allclose(draft(target, TEXT[:102]), draft(source, TEXT[:102]), atol=0.01)


def test_a_built_in_head_is_named_in_the_numerics(load):
    assert load("qwen").numerics == load("qwen", mtp=False).numerics + " mtp"
    assert load("gemma").numerics == load("gemma", mtp=False).numerics


@pytest.mark.parametrize("fault", [{"head": False}, {"without": "nextn.eh_proj"}])
def test_a_model_whose_head_was_stripped_runs_without(tmp_path, load, fault):
    backend = _native.LlamaBackend(_native.Model(str(write_qwen(tmp_path / "m", **fault))), cells=64)
    whole = _native.LlamaBackend(load("qwen-f32", mtp=False), cells=64)
    assert backend.head is whole.head is None
    np.testing.assert_array_equal(backend.run(entries(TEXT[:9])), whole.run(entries(TEXT[:9])))


def test_a_head_that_gives_no_numbers_fails_no_request(tmp_path, load):
    backend = _native.LlamaBackend(_native.Model(str(write_qwen(tmp_path / "m", broken=True))), cells=64)
    assert _testing.probe_guess(compute(backend, TEXT[:9]).head, TEXT[:10], drafted=0, slot=0) is None
    backend.truncate(0, 0)
    plain = Stepper(_native.LlamaBackend(load("qwen-f32", mtp=False), cells=64), parallel=1).run(TEXT[:9])
    assert Stepper(backend, parallel=1).run(TEXT[:9], sources=[backend.head]).tokens == plain.tokens


def test_a_head_cannot_run_alone(tmp_path, load):
    assert not load("gemma").is_drafter
    assert not load("qwen").is_drafter
    for head in (load("drafter"), _native.Model(str(write_qwen(tmp_path / "head", trunk=False)))):
        assert head.is_drafter
        with pytest.raises(RuntimeError, match="cannot run alone"):
            _native.LlamaBackend(head, cells=64)


def test_a_drafter_for_another_model_is_refused(tmp_path, load):
    def other(**shape):
        return _native.Model(str(write_drafter(tmp_path / "drafter", **shape)))

    for model, drafter, reason in [
        ("qwen", load("drafter"), "is for Gemma 4, and this model is qwen35"),
        ("gemma", load("qwen"), "not a Gemma 4 drafter"),
        ("gemma", other(target_width=64), "of another size"),
        ("gemma", other(kv_heads=4), "of another size"),
    ]:
        with pytest.raises(ValueError, match=reason):
            _native.LlamaBackend(load(model), cells=64, drafter=drafter)


class EagerStepper(Stepper):
    """Keeps what the engine saves in `store`, and supplies all of it to a request that asks.

    A head never pays on a model this small, so the controller is told that only narrow passes are slow.
    """

    def __init__(self, backend, store=None, users=1):
        super().__init__(backend)
        costs = [12 if width <= users else -12 for width in range(backend.limits.batch_logits + 1)]
        self.engine = _native.Engine(
            backend, parallel=4, has_store=store is not None, experience={"shape 0": costs}
        )
        self.store = store

    def step(self):
        worked = self.engine.step()
        for event in self.engine.events(wait=False):
            if isinstance(event, _native.Saved):
                self.store.append(event)
            elif isinstance(event, _native.Finished):
                self.finished[event.id] = event
            elif isinstance(event, _native.Fetch):
                blocks = [(s.begin, s.begin + len(s.tokens), s.data) for s in self.store if not s.is_state]
                state = next((saved.data for saved in self.store if saved.is_state), None)
                end = blocks[-1][1] if blocks else 0
                self.engine.supply(
                    event.id,
                    blocks=blocks,
                    state=state,
                    stored=end,
                    common=end,
                    wanted_cells=THE_END,
                    wanted_states=[THE_END],
                )
                worked = True
        return worked


@pytest.fixture
def assert_as_alone(backend_of):
    """Checks a request's text against plain decoding, and the head's next draft against a cold one."""

    def check(family, backend, prompt, finished):
        plain = Stepper(backend_of(family, head=False), parallel=1).run(prompt, len(finished.tokens))
        assert (finished.error, finished.tokens) == ("", plain.tokens)
        tokens = prompt + finished.tokens
        # The request's slot stays as a cache entry, and no other has that length.
        [slot] = [
            slot for slot in range(32) if _testing.probe_guess(backend.head, tokens, drafted=0, slot=slot)
        ]
        cold = draft(compute(backend_of(family), tokens[:-1]), tokens)
        np.testing.assert_allclose(draft(backend, tokens, slot), cold, atol=0.05)

    return check


@with_moe
def test_users_at_once_get_their_own_text_and_drafts(backend_of, assert_as_alone, family):
    backend = backend_of(family, parallel=4)
    stepper = EagerStepper(backend, users=4)
    prompts = [TEXT[:30], TEXT[:45], TEXT[100:170], TEXT[60:]]
    ids = [stepper.submit(prompt, 100, sources=[backend.head]) for prompt in prompts]
    stepper.drain()
    finished = [stepper.finished[request_id] for request_id in ids]
    for prompt, result in zip(prompts, finished, strict=True):
        assert_as_alone(family, backend, prompt, result)
    assert 0 < sum(map(accepted, finished)) < sum(map(drafted, finished))


@both
def test_a_request_restored_from_the_store_gets_the_same_text_and_drafts(backend_of, assert_as_alone, family):
    store = []
    EagerStepper(backend_of(family, parallel=4), store).run(TEXT[:150], 0)
    backend = backend_of(family, parallel=4)
    finished = EagerStepper(backend, store).run(TEXT[:160], 40, sources=[backend.head])
    assert finished.tally.cached == 150
    assert 0 < accepted(finished) < drafted(finished)
    assert_as_alone(family, backend, TEXT[:160], finished)


def test_the_engine_takes_a_drafter_as_its_draft_model(tmp_path):
    gemma, drafter = write_gemma(tmp_path / "gemma.gguf"), write_drafter(tmp_path / "mtp.gguf")
    options = {"temperature": 0, "max_tokens": 30}
    with Engine(gemma, threads=1, replay=False, speculation="off") as engine:
        plain = engine.complete(TEXT[:50], **options)
    with Engine(gemma, threads=1, replay=False, speculation_mode="model", draft_model=str(drafter)) as engine:
        assert engine.complete(TEXT[:50], **options).tokens == plain.tokens
    with pytest.raises(ModelError, match="the drafter is for Gemma 4"):
        Engine(write_qwen(tmp_path / "qwen.gguf"), draft_model=str(drafter))
    with pytest.raises(ModelError, match="cannot run alone"):
        Engine(drafter)
