import asyncio
import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Literal

import numpy as np
import pytest
from pydantic import BaseModel, Field, field_validator

from reame import Engine, GenerationError, RequestError
from reame.request.schemas import schema_of
from tests.support.scripted import scripted_engine
from tests.support.server import wait_until


class Size(BaseModel):
    unit: Literal["cm", "m"]
    amount: int = Field(ge=0, le=9)


class Parcel(BaseModel):
    size: Size
    fragile: bool


@pytest.fixture
def engine(tiny_model):
    with Engine(tiny_model("llama"), threads=1) as engine:
        yield engine


def test_a_pydantic_model_is_a_schema_and_parses_the_answer_computed_replayed_or_awaited(engine):
    options = {"schema": Parcel, "temperature": 0}
    first, again = (engine.complete("A box", **options) for _ in range(2))
    awaited = asyncio.run(engine.acomplete("A box", **options))
    plain = engine.complete("A box", schema=schema_of(Parcel), temperature=0)

    assert isinstance(first.parsed.size, Size)
    assert again.timings.replayed
    assert first.parsed == again.parsed == awaited.parsed
    assert json.loads(json.dumps(asdict(first))).keys() == asdict(plain).keys()
    assert plain.parsed == first.parsed.model_dump()


def test_an_answer_that_cannot_be_parsed_says_why_and_keeps_its_text(engine):
    class Fussy(Size):
        @field_validator("amount")
        @classmethod
        def refuse(cls, amount):
            raise ValueError("no amount will do")

    short, refused = (
        engine.complete("A", schema=Parcel, max_tokens=3),
        engine.complete("A", schema=Fussy),
    )

    with pytest.raises(GenerationError, match="finish_reason is length"):
        _ = short.parsed
    with pytest.raises(GenerationError, match="no amount will do"):
        _ = refused.parsed
    assert short.text.startswith("{")


def test_what_has_no_schema_is_refused(engine):
    class Odd(BaseModel):
        action: Callable

    for schema in (Odd, int, Size(unit="m", amount=1)):
        with pytest.raises(RequestError, match="Invalid schema"):
            engine.complete("A", schema=schema)


def test_tokens_go_in_and_come_out_as_arrays(engine):
    options = {"max_tokens": 6, "temperature": 0, "logprobs": 2}
    reply = engine.complete(np.array(engine.tokenize("Hello"), np.int64), **options)

    assert reply.tokens == engine.complete("Hello", **options).tokens
    assert reply.token_ids.dtype == np.int32
    assert np.array_equal(reply.token_ids, reply.logprobs.tokens)
    assert engine.detokenize(np.array([72, 105])) == "Hi"
    for wrong in (np.array([0.5]), np.zeros((2, 2), int), np.array([-1])):
        with pytest.raises(RequestError):
            engine.detokenize(wrong)


def test_amap_gives_what_map_does_and_leaving_it_stops_the_rest():
    prompts = [f"prompt {number}" for number in range(30)]

    async def collect(engine):
        return [reply.tokens async for reply in engine.amap(prompts, max_tokens=5, temperature=0)]

    async def leave_early(engine):
        replies = engine.amap(["one", None, *prompts], max_tokens=5)
        await anext(replies)
        with pytest.raises(RequestError):
            await anext(replies)
        return asyncio.all_tasks() - {asyncio.current_task()}

    with scripted_engine(parallel=2) as engine:
        assert asyncio.run(collect(engine)) == [
            r.tokens for r in engine.map(prompts, max_tokens=5, temperature=0)
        ]
        assert asyncio.run(leave_early(engine)) == set()
        wait_until(lambda: engine.stats().requests_running == engine.stats().requests_waiting == 0)


def test_a_type_checker_sees_a_wrong_option(tmp_path):
    (program := tmp_path / "program.py").write_text(
        "import reame\n"
        "text: str = reame.Engine('m').complete('Hi', max_tokens=3, stop=['.']).text\n"
        "reame.Engine('m').complete('Hi', temperature='hot')\n"
    )
    found = subprocess.run([sys.executable, "-m", "mypy", program], capture_output=True, text=True).stdout
    [error] = [line for line in found.splitlines() if "program.py" in line and "error:" in line]
    assert 'program.py:3: error: Argument "temperature"' in error
