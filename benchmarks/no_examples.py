"""Measure `reame batch` on public data with no examples: its accuracy, its review list and its speed."""

import argparse
import json
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import reame.models
from benchmarks.tasks import datasets, scoring
from benchmarks.tasks.datasets import Row

_RECEIPT = {"company": "string", "date": "string", "address": "string", "total": "number"}
_THIS_REAME = (sys.executable, "-m", "reame")


class Outcome(NamedTuple):
    answers: list[dict[str, Any]]
    reasons: list[str]
    """Why each row is listed for review. Empty if it is not."""
    seconds: float


@dataclass(frozen=True)
class Batch:
    """Runs jobs as a user would, each with an empty cache."""

    model: Path
    flags: Sequence[str]

    def run(self, rows: Sequence[Row], *flags: str, command: Sequence[str] = _THIS_REAME) -> Outcome:
        with tempfile.TemporaryDirectory(prefix="reame-no-examples-") as name:
            source, output, review = (Path(name, f"{each}.jsonl") for each in ("in", "out", "check"))
            source.write_text("".join(f"{json.dumps({'text': text})}\n" for text, _ in rows))
            job = ["batch", self.model, source, "-o", output, "--review", review, *flags, *self.flags]
            start = time.perf_counter()
            done = subprocess.run(
                [*command, *job],
                env=os.environ | {"REAME_HOME": name},
                capture_output=True,
                text=True,
                check=False,
            )
            seconds = time.perf_counter() - start
            if not output.exists():
                sys.exit(done.stderr)
            listed = {row["row"]: row["why"] for row in _lines(review)}
            return Outcome(_lines(output), [listed.get(n + 1, "") for n in range(len(rows))], seconds)


def banking77(batch: Batch, options: argparse.Namespace) -> Iterator[str]:
    data = datasets.banking77(options.folder, count=0)
    rows = (data.spare if options.training else data.test)[: options.rows]
    labels = sorted({values["intent"] for _, values in data.test})
    respelt = [label.replace("_", " ").upper() for label in random.Random(0).sample(labels, len(labels))]

    def line(name: str, rows: Sequence[Row], labels: list[str], command: Sequence[str] = _THIS_REAME) -> str:
        outcome = batch.run(rows, "--prompt", "{text}", "--labels", ",".join(labels), command=command)
        right = scoring.rights(
            [{"intent": each.get("label")} for each in outcome.answers], [row[1] for row in rows]
        )
        passed = [is_right for is_right, why in zip(right, outcome.reasons, strict=True) if not why]
        return f"| {name} | {_share(right)} | {_share(passed)} | {3600 * len(rows) / outcome.seconds:,.0f} |"

    yield "| Labels | Right | Right of those not listed | Rows an hour, with the start |\n|---|---|---|---|"
    yield line("As published", rows, labels)
    if options.respelt:
        yield line("In capitals, with spaces, shuffled", rows, respelt)
    if options.against:
        yield line(f"As published, by {options.against}", rows, labels, shlex.split(options.against))


def sroie(batch: Batch, options: argparse.Namespace) -> Iterator[str]:
    data = datasets.sroie(options.folder, count=0)
    rows = (data.spare if options.training else data.test)[: options.rows]
    schema = {"type": "object", "required": [*_RECEIPT], "additionalProperties": False}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(schema | {"properties": {name: {"type": kind} for name, kind in _RECEIPT.items()}}, file)
        file.flush()
        outcome = batch.run(rows, "--prompt", "{text}", "--schema", file.name, "--max-tokens", "200")

    right: dict[str, list[bool]] = {name: [] for name in (*_RECEIPT, "all")}
    passed: dict[str, list[bool]] = {name: [] for name in right}
    for answer, why, (_, truth) in zip(outcome.answers, outcome.reasons, rows, strict=True):
        for name in _RECEIPT:
            spelt: Callable[[Any], object] = _amount if name == "total" else scoring.items
            is_right = spelt(answer.get(name)) == spelt(truth[name])
            for key in (name, "all"):
                right[key].append(is_right)
                if "error" not in answer and name not in re.findall(r"\w+", why):
                    passed[key].append(is_right)
    yield "| Field | Right | Not named by review | Right of those |\n|---|---|---|---|"
    for name in right:
        unnamed = len(passed[name]) / len(right[name])
        yield f"| {name} | {_share(right[name])} | {unnamed:.0%} | {_share(passed[name])} |"
    yield f"\nRows that failed: {sum('error' in answer for answer in outcome.answers)}."


def _amount(value: object) -> float | None:
    found = re.search(r"-?\d*\.?\d+", str(value).replace(",", ""))
    return float(found[0]) if found else None


def _lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def _share(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes) / len(outcomes):.0%} ({sum(outcomes)} of {len(outcomes)})" if outcomes else "none"


def main() -> None:
    benchmarks = {"banking77": banking77, "sroie": sroie}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.no_examples", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a catalog name or the path of a GGUF")
    parser.add_argument("folder", type=Path, help="it holds clones of the data sets' repositories")
    parser.add_argument("data", choices=benchmarks)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--training", action="store_true", help="use training rows, to choose a method")
    parser.add_argument("--respelt", action="store_true", help="also with the labels' case and order changed")
    parser.add_argument(
        "--against", metavar="COMMAND", help="another version's reame, to label the same rows"
    )
    parser.add_argument("--threads")
    options = parser.parse_args()
    try:
        model = reame.models.resolve(options.model, progress=True).path
        batch = Batch(model, ["--threads", options.threads] if options.threads else [])
        for line in benchmarks[options.data](batch, options):
            print(line, flush=True)
    except (reame.ReameError, FileNotFoundError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
