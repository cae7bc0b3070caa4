"""Writes a sample of a task's file: `python -m tests.tasks.make_samples FOLDER`.

Run it when the format gets a new version. The samples of released versions stay as they are, for ever.
"""

import sys
from pathlib import Path

from reame.tasks.report import Doubt, FieldReport, Period, Report
from reame.tasks.store import TaskStore


def make_samples(folder):
    task = TaskStore(folder.absolute()).open("quittungen", precision=0.9, metadata={"prompt": "{text}"})
    first, _ = task.add(
        [("Grüße, 9.00", {"total": "9.00", "shop": None}, "ann"), ("Aldi 4,20", {"total": 4.2})]
    ).ids
    task.add([("Aldi 4,20", {"shop": "Aldi"})], teacher=True)
    version, _ = task.revision()
    fields = {"total": FieldReport(kind="value", source="learned", examples=2, accuracy=0.5, layer=3)}
    doubt = Doubt(example=first, field="total", text="Grüße, 9.00", message="It is odd.")
    task.keep_report(Report(version=version, model="scripted", examples=2, fields=fields, doubts=(doubt,)))
    task.count_answers({(1, version): Period(started_at=3600, examples=2, answers=10, sure=7)})
    for lock in folder.rglob("lock"):
        lock.unlink()


if __name__ == "__main__":
    make_samples(Path(sys.argv[1]))
