"""`reame bench`: what a model does on this machine, and what that costs."""

import itertools
import math
import random
import statistics
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from reame.cli import terminal
from reame.cli.flags import SERVER_ONLY, ConfigFile, Model, parse_flags, with_setting_flags
from reame.cli.loading import load_engine
from reame.config import load_settings
from reame.errors import ConfigError

if TYPE_CHECKING:
    from reame.engine import Engine
    from reame.reply import Timings

_STORAGE = ("cache_directory", "cache_mb", "replay", "retain", "private", "arca", "arca_secret")
_PROMPT_TOKENS = 512
_ANSWER_TOKENS = 48
_LATER_REQUESTS = 5
_SECONDS_AN_HOUR = 3600

_GOODS = ("lamps", "chairs", "kettles", "blankets", "ladders", "mirrors", "baskets", "candles")
_CITIES = ("Lyon", "Porto", "Turin", "Ghent", "Malmo", "Leeds", "Graz", "Cork")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")


@with_setting_flags(without=SERVER_ONLY + _STORAGE)
def bench(
    model: Model = None,
    *,
    watts: Annotated[
        float | None, typer.Option(metavar="W", help="What the machine draws under load.")
    ] = None,
    price_kwh: Annotated[
        float | None, typer.Option(metavar="PRICE", help="What a kilowatt-hour costs, in any currency.")
    ] = None,
    config: ConfigFile = None,
    **flags: object,
) -> None:
    """Measure prefill, decoding, and a first request against later ones. The cache on disk is not used."""
    if (watts is None) != (price_kwh is None):
        raise ConfigError("The cost needs both --watts and --price-kwh.")
    if not all(number is None or 0 <= number < math.inf for number in (watts, price_kwh)):
        raise ConfigError("--watts and --price-kwh must be numbers, and not negative.")
    settings = load_settings({"model": model, **parse_flags(flags)}, config)
    with load_engine(replace(settings, cache_mb=0, arca=None, unset=settings.unset - {"cache_mb"})) as engine:
        terminal.note(f"Timing {engine.name}.")
        first, later, prose = _measure(engine)

    later_seconds = statistics.median(each.seconds for each in later)
    prefill, decode = 1000 * first.prompt_n / first.prompt_ms, 1000 * prose.predicted_n / prose.predicted_ms
    rows = [
        ("Prefill", f"{first.prompt_n} new tokens", prefill),
        ("Decode", f"{prose.predicted_n} tokens of fresh prose", decode),
        ("First request", f"{first.seconds:.2f} s", _tokens(first) / first.seconds),
        (
            "Later requests",
            f"{later_seconds:.2f} s, {first.seconds / later_seconds:.1f}x as fast",
            statistics.median(map(_tokens, later)) / later_seconds,
        ),
    ]
    titles, table = ["MEASURE", "", "TOKENS/S"], [[name, what, f"{rate:.1f}"] for name, what, rate in rows]
    if watts is not None and price_kwh is not None:
        titles.append("COST OF A MILLION TOKENS")
        for line, (_, _, rate) in zip(table, rows, strict=True):
            line.append(f"{1e6 / rate / _SECONDS_AN_HOUR * watts / 1000 * price_kwh:.4f}")
    terminal.print_table(titles, table)
    print("\nA request turns a new order into JSON after the same examples. Its tokens count the prompt's.")


def _measure(engine: "Engine") -> tuple["Timings", list["Timings"], "Timings"]:
    """The first request of a repetitive job, the later ones, and one that repeats nothing."""
    budget = min(_PROMPT_TOKENS, engine.context_length - 2 * _ANSWER_TOKENS)
    orders, examples = _orders(), ""
    for order, answer in orders:
        if len(engine.tokenize(more := f"{examples}{order}{answer}\n")) > budget:
            break
        examples = more

    def timings(prompt: str, stop: str = "") -> "Timings":
        return engine.complete(
            prompt, temperature=0, max_tokens=_ANSWER_TOKENS, stop=stop, ignore_eos=True
        ).timings

    first, *later = (
        timings(examples + order, "\n") for order, _ in itertools.islice(orders, 1 + _LATER_REQUESTS)
    )
    return first, later, timings("The history of bridges begins")


def _orders() -> Iterator[tuple[str, str]]:
    rng = random.Random(0)
    while True:
        count, goods, city, day = (
            rng.randint(2, 99),
            rng.choice(_GOODS),
            rng.choice(_CITIES),
            rng.choice(_DAYS),
        )
        yield (
            f"Order: Please send {count} {goods} to our shop in {city} by {day}.\nJSON:",
            f' {{"goods": "{goods}", "count": {count}, "city": "{city}", "day": "{day}"}}',
        )


def _tokens(timings: "Timings") -> int:
    return timings.cache_n + timings.prompt_n + timings.predicted_n
