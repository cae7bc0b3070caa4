"""Plots the time of each request in a race's record, with a line for each contender.

python -m benchmarks.plot race.json docs/race.png
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from benchmarks.passes import existing_file

# Apart in lightness as well as in hue. Reame has the first.
COLOURS = ("#0b6e4f", "#d1700a", "#3b6fb6", "#8a8f98", "#a04f9e")


def curves(results: list[dict[str, Any]]) -> dict[str, NDArray[np.float64]]:
    """Seconds by request, in the order of sending: the median over the rounds that are whole."""
    seconds: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        seconds[result["contender"]][result["round"]] += [answer["seconds"] for answer in result["answers"]]
    return {
        name: np.median([times for times in rounds.values() if len(times) == len(rounds[1])], axis=0)
        for name, rounds in seconds.items()
    }


def draw(lines: dict[str, NDArray[np.float64]], title: str) -> Figure:
    figure = Figure(figsize=(8, 3.8), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=COLOURS)
    for number, (name, seconds) in enumerate(lines.items()):
        axes.plot(np.arange(len(seconds)) + 1, seconds, label=name, linewidth=1.2 if number else 2.2)
    axes.set(xlabel="Request", ylabel="Seconds", ylim=(0, None))
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    axes.legend(frameon=False, ncols=len(lines), loc="upper right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plot", description=__doc__.splitlines()[0])
    parser.add_argument("record", type=existing_file, help="what `benchmarks.race --json` wrote")
    parser.add_argument("image", type=Path, help="a PNG or SVG file to write")
    parser.add_argument("--title", default="")
    options = parser.parse_args()
    try:
        lines = curves(json.loads(options.record.read_text())["results"])
    except (ValueError, LookupError, TypeError):
        parser.error(f"{options.record} is not the record of a race")
    try:
        draw(lines, options.title).savefig(options.image)
    except (OSError, ValueError) as error:
        parser.error(f"cannot write {options.image}: {error}")


if __name__ == "__main__":
    main()
