"""Writes a sample of what jobs keep on disk: `python -m tests.batch.make_samples FOLDER`.

Run it when the format gets a new version. The samples of released versions stay as they are, for ever.
"""

import json
import os
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from reame.batch.answer_log import open_answer_log
from reame.batch.background.runner import BatchRunner
from reame.batch.work import Request
from reame.cli import app
from reame.protocol.endpoints import CHAT
from tests.support.batches import Parrot, request_line, said
from tests.support.hosted import hosting
from tests.support.scripted import scripted_engine

INPUT = "/data/tickets.csv"
STORED = "From the sample"


def run_job(folder, worker):
    """As if its input were INPUT, since a job is named after that."""
    (folder / "in.csv").write_text("title\nGrüße\n", encoding="utf-8")
    args = [
        "batch",
        "model",
        str(folder / "in.csv"),
        "--prompt",
        "Tag: {title}",
        "-o",
        str(folder / "out.csv"),
    ]
    with (
        patch("reame.batch.arguments.path_tags", lambda _: [INPUT]),
        patch("reame.cli.batch.workers._local", lambda _: nullcontext(worker)),
    ):
        app(args, standalone_mode=False)


def leave_half_a_batch(home):
    lines = [request_line(name, name, user="ann") for name in ("done", "waiting")]
    with (
        patch.object(BatchRunner, "_queue"),
        scripted_engine(cache_mb=0) as engine,
        hosting(engine) as server,
    ):
        content = "\n".join(map(json.dumps, lines)).encode()
        file = server.client.files.create(file=("in.jsonl", content), purpose="batch")
        batch = server.client.batches.create(input_file_id=file.id, endpoint=CHAT, completion_window="24h")
        with open_answer_log(home / "jobs" / batch.id, engine.model_key) as answer_log:
            answer_log.put(
                Request(CHAT, {"temperature": 0.0, "user": file.id} | lines[0]["body"]), said(STORED), 1
            )


if __name__ == "__main__":
    os.environ["REAME_HOME"] = sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch:
        run_job(Path(scratch), Parrot())
    leave_half_a_batch(Path(sys.argv[1]))
    for lock in Path(sys.argv[1]).rglob("lock"):
        lock.unlink()
