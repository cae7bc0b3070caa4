"""The options that steer the choice of tokens.

A new one is a field here and a line in csrc/sampling/options.h. It then reaches the Python API, its typed
keywords (after `make format`), the HTTP API and the keys of stored replies.
"""

import operator
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic.fields import FieldInfo

from reame._native import SamplingOptions

_Penalty = Annotated[float, Field(ge=-2, le=2)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Bias = Annotated[float, Field(ge=-100, le=100)]
_Stop = Annotated[str, Field(min_length=1, max_length=1000)]
_LARGEST_INT = 2**31 - 1


@dataclass(frozen=True)
class Accepts:
    """Marks an option that callers give as another type than the one in which it is kept."""

    type: object


class Sampling(BaseModel):
    """The order of the fields is part of the keys of stored replies. A new one may go anywhere."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    temperature: Annotated[float, Field(ge=0, le=100)] = 1
    top_p: _Share = 1
    top_k: Annotated[int, Field(ge=-1, le=_LARGEST_INT)] = 0
    """Clients switch it off with either 0 or -1."""
    min_p: _Share = 0
    seed: Annotated[int, Field(ge=-(2**63), lt=2**64)] | None = None
    stop: Annotated[tuple[_Stop, ...], Field(max_length=256), Accepts(str | Sequence[str])] = ()
    presence_penalty: _Penalty = 0
    frequency_penalty: _Penalty = 0
    repeat_penalty: Annotated[float, Field(ge=0.01, le=100)] = 1
    logit_bias: dict[int, _Bias] = {}

    @field_validator("stop", mode="before")
    @classmethod
    def _one_stop_or_several(cls, stop: Any) -> Any:
        stops = [stop] if isinstance(stop, str) else stop
        return [each for each in stops if each != ""] if isinstance(stops, list | tuple) else stops

    def sampling(self) -> SamplingOptions:
        """All but `stop`, which applies to the text and not to the sampler."""
        values = {name: getattr(self, name) for name in Sampling.model_fields if name != "stop"}
        values["top_k"] = max(0, self.top_k)
        values["seed"] = secrets.randbits(64) if self.seed is None else self.seed % 2**64
        return SamplingOptions(**values, repeatable=self.seed is not None)


def accepted_types(model: type[Sampling]) -> dict[str, Any]:
    """What callers may give for each option, without its limits."""
    return {field.alias or name: _accepted(field) for name, field in model.model_fields.items()}


def _accepted(field: FieldInfo) -> object:
    marked = (mark.type for mark in field.metadata if isinstance(mark, Accepts))
    return next(marked, None) or _without_limits(field.annotation)


def _without_limits(kept: Any) -> Any:
    origin, parts = get_origin(kept), get_args(kept)
    if origin is Annotated:
        return _without_limits(parts[0])
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(_without_limits, parts))
    if origin in (tuple, dict):
        general: Any = Sequence if origin is tuple else Mapping
        return general[tuple(_without_limits(part) for part in parts if part is not ...)]
    return kept
