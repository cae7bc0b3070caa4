"""A race's results as Markdown."""

import statistics
from collections.abc import Sequence

from benchmarks.heats import Result
from benchmarks.workloads import Unit


def markdown(results: list[Result], contenders: list[str]) -> str:
    """Two tables: the figures, and the work behind them. Ratios compare the first contender with the rest."""
    ours, *others = contenders
    figures = [["Measure", "Unit", *contenders, *(f"vs {other}" for other in others)]]
    work = [["Measure", *contenders]]
    for measure, unit in {result.measure: result.unit for result in results}.items():
        columns = [[r for r in results if (r.measure, r.contender) == (measure, name)] for name in contenders]
        values = [[result.value for result in column] for column in columns]
        if unit is Unit.GAIN:  # Already a ratio, of two other rows.
            figures.append([measure, unit.value, *map(spread, values), *("" for _ in others)])
            continue
        ratios = (f"{_speed_up(unit, values[0], other):.2f}x" for other in values[1:])
        figures.append([measure, unit.value, *map(spread, values), *ratios])
        if unit is not Unit.MEBIBYTES:
            work.append([measure, *map(_tokens, columns)])

    rounds = len({result.round for result in results})
    caption = f"Median (min-max) of {rounds} round{'s' * (rounds != 1)}."
    if others:
        caption += f" A ratio above 1 means that {ours} is faster."
    work_caption = "Mean tokens a request: prompt / of which cached / completion."
    return "\n\n".join([caption, table(figures), work_caption, table(work)])


def spread(values: Sequence[float]) -> str:
    median = statistics.median(values)
    digits = 3 if median < 1 else 2
    return f"{median:.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def _speed_up(unit: Unit, ours: Sequence[float], theirs: Sequence[float]) -> float:
    ratio = statistics.median(theirs) / statistics.median(ours)
    return 1 / ratio if unit in (Unit.ROWS_AN_HOUR, Unit.PROMPT_TOKENS_A_SECOND) else ratio


def _tokens(results: list[Result]) -> str:
    counts = [(a.prompt_tokens, a.cached_tokens, a.completion_tokens) for r in results for a in r.answers]
    return " / ".join(
        "?" if None in column else f"{statistics.mean(column):.0f}" for column in zip(*counts, strict=True)
    )


def table(rows: list[list[str]]) -> str:
    header, *body = ([cell.replace("|", "\\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])
