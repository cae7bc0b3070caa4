import pytest

from reame import Engine, RequestError
from reame.request.overflow import Overflow


@pytest.mark.parametrize(
    ("words", "advice"), [(6000, "(--ctx): the model's own limit is 8192."), (9000, "8192, so shorten it")]
)
def test_the_advice_has_the_true_count_and_the_models_own_limit(smollm2, words, advice):
    with (
        Engine(smollm2, context_length=256, threads=1, cache_mb=0) as engine,
        pytest.raises(RequestError) as refusal,
    ):
        engine.submit(" word" * words)
    assert advice in str(refusal.value)
    assert Overflow.read(str(refusal.value)) == (words, 256)
