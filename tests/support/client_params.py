"""Walks the types in which the openai client declares what it can send."""

import collections.abc
import types
import typing
from typing import get_args, get_origin

from typing_extensions import NotRequired, Required, get_type_hints, is_typeddict

_SCALARS = {str: ["a"], int: [1], float: [0.5], bool: [False, True], object: [{}], typing.Any: [{}]}


def samples(kind, within=()):
    """They cover every field, every member of a union and every literal. The plainest first."""
    origin, members = get_origin(kind), get_args(kind)
    if kind in _SCALARS:
        return _SCALARS[kind]
    if kind is type(None):
        return [None]
    if is_typeddict(kind):
        return [] if kind in within else _objects(kind, (*within, kind))
    if origin is typing.Literal:
        return list(members)
    if origin in (Required, NotRequired, typing.Annotated):
        return samples(members[0], within)
    if origin in (typing.Union, types.UnionType):
        return [value for member in members for value in samples(member, within)]
    if origin in (dict, collections.abc.Mapping):
        return [{"1": value} for value in samples(members[1], within)]
    if len(members) == 1:  # The client has several names for a list.
        return [[value] for value in samples(members[0], within)]
    raise TypeError(f"{kind} is a type that this walk does not know.")


def _objects(kind, within):
    fields = get_type_hints(kind, include_extras=True)
    values = {name: samples(field, within) for name, field in fields.items()}
    least = {name: values[name][0] for name, field in fields.items() if get_origin(field) is Required}
    return [least, *(least | {name: value} for name in fields for value in values[name][name in least :])]
