import pytest

from reame._native import SamplingOptions
from reame.protocol.requests import CompletionRequest, Defaults
from reame.request.options import Options
from reame.request.sampling import Sampling

GIVEN = {
    "logit_bias": {7: 1},
    "repeat_penalty": 2,
    "frequency_penalty": 1,
    "presence_penalty": -1,
    "seed": 2,
    "min_p": 0.25,
    "top_k": 3,
    "top_p": 0.75,
    "temperature": 0.5,
}


def test_python_and_the_sampler_have_the_same_options_with_the_same_defaults():
    native = {name for name in vars(SamplingOptions) if not name.startswith("_")}
    assert native - {"repeatable"} == Sampling.model_fields.keys() - {"stop"}
    for name in native - {"repeatable", "seed"}:
        assert getattr(SamplingOptions(), name) == pytest.approx(getattr(Sampling(), name)), name


def test_an_option_goes_from_a_request_body_to_the_sampler():
    body = CompletionRequest.model_validate({"prompt": "Hi"} | GIVEN)
    native = Options.parse(body.engine_options(Defaults())).sampling()
    assert {name: getattr(native, name) for name in GIVEN} == GIVEN


def test_options_are_spelt_as_in_the_keys_of_replies_that_are_already_stored():
    options = Options.parse(GIVEN | {"stop": "x", "ignore_eos": True, "max_tokens": 5, "system": "s"})
    assert options.what_shapes_the_answer() == (
        '{"temperature":0.5,"top_p":0.75,"top_k":3,"min_p":0.25,"seed":2,"stop":["x"],'
        '"presence_penalty":-1.0,"frequency_penalty":1.0,"repeat_penalty":2.0,"logit_bias":{"7":1.0},'
        '"ignore_eos":true,"system":"s"}'
    )
