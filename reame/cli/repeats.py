"""Refuses a flag that is given twice and takes one value. The parser would keep the last and say nothing."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption


class RefusingRepeats(TyperGroup):
    """Checks every command below it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _check(ctx, args)
        return super().parse_args(ctx, args)


def _check(context: Any, args: list[str]) -> None:
    command = context.command
    _, rest, given = command.make_parser(context).parse_args(list(args))
    for flag, count in Counter(given).items():
        if count > 1 and isinstance(flag, TyperOption) and not flag.multiple:
            raise typer.BadParameter(f"it is given {count} times. Give it once.", context, flag)
    if rest and isinstance(command, TyperGroup) and (inner := command.get_command(context, rest[0])):
        _check(inner.context_class(inner, context, rest[0], **inner.context_settings), rest[1:])
