"""Label Banking77 from no examples, with a mock teacher that knows the truth, and count what it is asked."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import mean

import reame.models
from benchmarks.errors import RaceError
from benchmarks.report import table
from benchmarks.tasks.datasets import banking77
from benchmarks.tasks.jobs import run_job
from reame.batch.learning.workers import request_for
from tests.support.teachers import mock_teacher

_STEP = 1000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tasks.teacher", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a catalog name or the path of a GGUF")
    parser.add_argument("data", metavar="FOLDER", type=Path, help="holds the clone of the data's repository")
    parser.add_argument("--rows", type=int, default=3000, help="how many of the training rows")
    parser.add_argument("--precision", default="0.95")
    options = parser.parse_args()
    try:
        model = reame.models.resolve(options.model, progress=True).path
        truth = {
            text.strip(): values for text, values in banking77(options.data, count=options.rows).examples
        }
        started = time.perf_counter()
        with mock_teacher(truth.get) as teacher, tempfile.TemporaryDirectory() as home:
            flags = ["--learn", "intent", "--precision", options.precision, "--teacher", teacher.url]
            rows = run_job(model, Path(home), ({"text": text, "intent": ""} for text in truth), *flags).rows
    except (reame.ReameError, RaceError, OSError) as error:
        parser.error(str(error))

    rows.sort(key=lambda row: request_for(row["text"]).key)  # The order in which the job took them.
    parts = {
        f"{n + 1:,} to {n + len(rows[n:][:_STEP]):,}": rows[n:][:_STEP] for n in range(0, len(rows), _STEP)
    }
    lines, asked = [["Rows", "Sent to the teacher", "The others: right", "All: right"]], set(teacher.asked)
    for name, part in (parts | {"All": rows}).items():
        rights = {row["text"]: row["intent"] == truth[row["text"]]["intent"] for row in part}
        own = [is_right for text, is_right in rights.items() if text not in asked]
        shares = [1 - len(own) / len(part), mean(own or [0]), mean(rights.values())]
        lines.append([name, *(f"{share:.1%}" for share in shares)])
    print(f"{table(lines)}\n\nThe job took {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
