"""Measure how right tasks are on public data, and how long they take to fit."""

import argparse
import os
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from itertools import compress
from pathlib import Path
from statistics import mean

import reame.models
from benchmarks.report import table
from benchmarks.tasks import baselines, scoring
from benchmarks.tasks.datasets import DATA_SETS, DataSet, Row
from reame import Engine
from reame.tasks.task import Task


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tasks", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a catalog name or the path of a GGUF")
    parser.add_argument(
        "data", metavar="FOLDER", type=Path, help="holds the clones of the data's repositories"
    )
    parser.add_argument("sets", metavar="SET", nargs="+", choices=DATA_SETS, help=", ".join(DATA_SETS))
    parser.add_argument("--rows", type=int, default=1000, help="the most test rows of a set; 0 for none")
    parser.add_argument("--prompted", type=int, default=0, help="how many of them the prompted model answers")
    parser.add_argument("--spare", action="store_true", help="score on unused training rows, to try settings")
    parser.add_argument("--times", action="store_true", help="also time fitting, and measure its memory")
    parser.add_argument("--home", type=Path, help="keeps the tasks and their states for another run")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    try:
        sets = {name: DATA_SETS[name](options.data) for name in options.sets}
        model = reame.models.resolve(options.model, progress=True).path
    except (reame.ReameError, OSError) as error:
        parser.error(str(error))

    results = []
    with tempfile.TemporaryDirectory(prefix="reame-tasks-") as folder:
        os.environ["REAME_HOME"] = str(options.home or folder)
        with Engine(model, **({"threads": options.threads} if options.threads else {})) as engine:
            for name, data in sets.items():
                task = engine.tasks.open(name.replace("+", "p"))
                task.teach(data.examples)
                result = {"Set": name, "Examples": str(task.report().examples)}
                if rows := (data.spare if options.spare else data.test)[: options.rows]:
                    result |= measure(engine, task, data, rows, options.prompted)
                results.append(result | (times(task, data) if options.times else {}))
                print(results[-1], file=sys.stderr)
    print(table([list(results[0]), *(list(result.values()) for result in results)]))


def measure(engine: Engine, task: Task, data: DataSet, rows: list[Row], prompted: int) -> dict[str, str]:
    texts, truths = [text for text, _ in rows], [values for _, values in rows]
    fields = task.report().fields
    kinds = {name: field.kind for name, field in fields.items()}

    def score(found: list[dict[str, object]]) -> str:
        if data.measure == "F1":
            return f"F1 {scoring.f1(found, truths[: len(found)]):.3f}"
        return f"{scoring.accuracy(found, truths[: len(found)]):.1%}"

    answers = list(task.map(texts))
    values = [dict(answer.values) for answer in answers]
    rights = scoring.rights(values, truths)
    cells = [answer[name] for answer, truth in zip(answers, truths, strict=True) for name in truth]
    filled = [cell.value not in (None, []) for cell in cells]
    absent = scoring.absent_filled(values, truths) if data.measure == "F1" else None
    expected = mean(field.accuracy or 0 for field in fields.values())
    by_prompt = baselines.prompted(engine, data.examples, kinds, texts[:prompted]) if prompted else []
    return {
        "Test rows": str(len(rows)),
        "Task": score(values),
        "Absent filled": "" if absent is None else f"{absent:.1%}",
        "TF-IDF": score(baselines.tfidf(data.examples, kinds, texts)),
        "Prompted (rows)": f"{score(by_prompt)} ({len(by_prompt)})" if by_prompt else "",
        "Sure (right)": _sure([cell.sure for cell in cells], rights),
        "Of filled answers": _sure(
            [cell.sure for cell in compress(cells, filled)], [*compress(rights, filled)]
        ),
        "Right (expected)": f"{mean(rights):.1%} ({expected:.1%})",
        "Mean confidence": f"{mean(cell.confidence or 0 for cell in cells):.1%}",
        "Layers": ", ".join(sorted({str(field.layer) for field in fields.values()})),
    }


def times(task: Task, data: DataSet) -> dict[str, str]:
    """Removing an example makes the task fit afresh, from states that are cached."""
    first, second = task.examples(limit=2)
    task.remove([first.id])
    afresh = _seconds(task.report)
    task.remove([second.id])
    tracemalloc.start()
    task.report()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    text, values = data.spare[0]
    one_more = _seconds(lambda: task.teach([(text, values)]))
    task.remove([example.id for example in task.examples() if example.text == text])
    return {"Fit, s": f"{afresh:.1f}", "Its peak, MiB": str(peak >> 20), "One more, s": f"{one_more:.2f}"}


def _sure(are_sure: list[bool], rights: list[bool]) -> str:
    return f"{mean(are_sure):.0%} ({mean(compress(rights, are_sure)):.1%})" if any(are_sure) else "none"


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
