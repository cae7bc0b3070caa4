import pytest
from reame._testing import ScriptedBackend

from reame._native import ArchiveSource, LookupSource, ModelSource
from tests.support.stepping import Stepper, accepted, alone, drafted

PROMPT = list(range(20))


def archive_of(text):
    archive = ArchiveSource(10_000)
    archive.add(PROMPT, text)
    return archive


@pytest.mark.parametrize("temperature", [0, 1])
def test_a_known_answer_takes_few_passes_and_stays_the_same(temperature):
    expected = alone(PROMPT, 60, temperature=temperature)
    stepper = Stepper()
    result = stepper.run(PROMPT, 60, temperature=temperature, sources=[archive_of(expected)])
    assert result.tokens == expected
    assert accepted(result) >= 40
    assert len(stepper.backend.passes) == 60 - accepted(result)


def test_wrong_drafts_change_nothing_and_leave_no_cells():
    expected = alone(PROMPT, 60)
    misleading = [token if index % 5 else (token + 1) % 256 for index, token in enumerate(expected)]
    stepper = Stepper()
    result = stepper.run(PROMPT, 60, sources=[archive_of(misleading)])
    assert drafted(result) > accepted(result)
    assert result.tokens == expected
    assert stepper.backend.used_cells == len(PROMPT) + 59


def test_drafts_of_several_requests_share_a_pass():
    expected = alone(PROMPT, 60)
    stepper = Stepper()
    sources = [LookupSource(), archive_of(expected)]
    ids = [stepper.submit(PROMPT, 60, root=None, sources=sources) for _ in range(3)]
    stepper.drain()
    assert [stepper.finished[each].tokens for each in ids] == [expected] * 3
    assert len(stepper.backend.passes) < sum(60 - accepted(stepper.finished[each]) for each in ids)


def with_a_twin(vocabulary_size, prompt=PROMPT):
    """The larger the scripted vocabulary, the smaller the probability of its favourite."""
    pieces = [f"<{token}>" for token in range(vocabulary_size)]
    stepper, twin = Stepper(ScriptedBackend(pieces)), ScriptedBackend(pieces)
    stepper.run(prompt, 8, sources=[ModelSource(twin, stepper.backend)])
    return stepper.backend.passes, twin.passes


def test_a_draft_model_stops_early_when_it_is_unsure():
    (sure, *_), _ = with_a_twin(2, prompt=[0, 1])
    (unsure, *_), _ = with_a_twin(2000, prompt=[0, 1])
    assert unsure == 2 < sure - 3


def test_a_draft_model_catches_up_on_a_long_prompt_a_chunk_at_a_time():
    _, twin_passes = with_a_twin(20, prompt=PROMPT * 10)
    assert twin_passes[:3] == [64, 64, 64]
