"""Runs `reame batch` as a user would."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.errors import RaceError


@dataclass(frozen=True)
class Outcome:
    rows: list[dict[str, Any]]
    rows_an_hour: float
    """As the command prints it: after the model is loaded and the task fitted."""


def run_job(model: Path, home: Path, rows: Iterable[dict[str, Any]], *flags: str) -> Outcome:
    """Each call is a job of its own, so no answer is reused."""
    variables = os.environ | {"REAME_HOME": str(home), "REAME_REPLAY": "false"}
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        source.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        command = [sys.executable, "-m", "reame", "batch", str(model), str(source), "-o", str(output), *flags]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        if done.returncode:
            raise RaceError(f"The job failed: {done.stderr}")
        rates = re.findall(r"([\d,]+) an hour", done.stderr) or ["0"]
        return Outcome([*map(json.loads, output.read_text().splitlines())], float(rates[-1].replace(",", "")))
