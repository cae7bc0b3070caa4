import pytest

from tests.support.chats import QUESTION, WEATHER, scripted_speaker

SYSTEM = {"role": "system", "content": "Answer in few words, and never guess. " * 4}
EXAMPLE = [{"role": "user", "content": "And in Oslo?"}, {"role": "assistant", "content": "Snow."}]


@pytest.mark.parametrize(
    "name", ["Qwen3.5-4B", "google-gemma-2-2b-it", "mistralai-Mistral-Nemo-Instruct-2407"]
)
@pytest.mark.parametrize(("prefix", "options"), [([SYSTEM], {"tools": [WEATHER]}), ([SYSTEM, *EXAMPLE], {})])
def test_all_that_is_warmed_is_reused_after_a_restart(model_with, name, prefix, options, rewinds):
    start = scripted_speaker(model_with(name))
    with start(rewinds=rewinds) as engine:
        warmed = engine.warm(prefix, **options).prompt_tokens
    with start(rewinds=rewinds) as engine:
        usage = engine.chat([*prefix, *QUESTION], max_tokens=1, **options).usage
    assert usage.cached_tokens == warmed > usage.prompt_tokens - 60
