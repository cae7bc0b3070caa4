"""The options of a request, and their limits."""

import json
import secrets
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from reame._native import SamplingOptions
from reame.errors import RequestError

_Penalty = Annotated[float, Field(ge=-2, le=2)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Bias = Annotated[float, Field(ge=-100, le=100)]
_Stop = Annotated[str, Field(min_length=1, max_length=1000)]
_LARGEST_INT = 2**31 - 1


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    max_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=100)] = 1
    top_p: _Share = 1
    top_k: Annotated[int, Field(ge=-1, le=_LARGEST_INT)] = 0
    """Clients switch it off with either 0 or -1."""
    min_p: _Share = 0
    seed: Annotated[int, Field(ge=-(2**63), lt=2**64)] | None = None
    stop: Annotated[tuple[_Stop, ...], Field(max_length=256)] = ()
    presence_penalty: _Penalty = 0
    frequency_penalty: _Penalty = 0
    repeat_penalty: Annotated[float, Field(ge=0.01, le=100)] = 1
    logit_bias: dict[int, _Bias] = {}
    ignore_eos: bool = False
    json_schema: str | None = Field(default=None, alias="schema")
    """Kept as text, in which the order of keys counts: it is the order of the answer's."""
    grammar: Annotated[str, Field(min_length=1)] | None = None

    prediction: Annotated[str, Field(min_length=0)] = ""  # A limit makes pydantic check its Unicode.
    cache_prompt: bool = True
    cache_salt: str = ""
    user: str = ""
    session: str | None = None

    @field_validator("stop", mode="before")
    @classmethod
    def _one_stop_or_several(cls, stop: Any) -> Any:
        stops = [stop] if isinstance(stop, str) else stop
        return [each for each in stops if each != ""] if isinstance(stops, list | tuple) else stops

    @field_validator("json_schema", mode="before")
    @classmethod
    def _as_json(cls, schema: Any) -> str:
        if not isinstance(schema, dict):
            raise ValueError("it must be a JSON Schema, as a dict")
        try:
            return json.dumps(schema, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"it is not JSON ({error})") from None

    @field_validator("json_schema", "grammar")
    @classmethod
    def _decides_the_text_alone(cls, value: str, earlier: ValidationInfo) -> str:
        if earlier.data.get("json_schema"):
            raise ValueError("it cannot be combined with a schema")
        if earlier.data.get("ignore_eos"):
            raise ValueError("it cannot be combined with ignore_eos")
        return value

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> "Options":
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as invalid:
            error = invalid.errors()[0]
            name = str(error["loc"][0])
            reason = "there is no such option" if error["type"] == "extra_forbidden" else error["msg"]
            reason = reason.removeprefix("Value error, ")
            raise RequestError(f"Invalid {name}: {reason[0].lower()}{reason[1:]}.", name) from None

    @property
    def deterministic(self) -> bool:
        return self.temperature == 0 or self.seed is not None

    def what_shapes_the_answer(self) -> str:
        """Equal for two deterministic requests with one prompt and length only if their answers are."""
        aside = {"max_tokens", "prediction", "cache_prompt", "cache_salt", "user", "session"}
        return self.model_dump_json(exclude=aside, exclude_defaults=True)

    def sampling(self) -> SamplingOptions:
        return SamplingOptions(
            temperature=self.temperature,
            top_k=max(0, self.top_k),
            top_p=self.top_p,
            min_p=self.min_p,
            presence_penalty=self.presence_penalty,
            frequency_penalty=self.frequency_penalty,
            repeat_penalty=self.repeat_penalty,
            logit_bias=self.logit_bias,
            seed=secrets.randbits(64) if self.seed is None else self.seed % 2**64,
            repeatable=self.seed is not None,
        )
