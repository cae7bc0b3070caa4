"""Sheets of generated tickets, of which some are labelled, and the edits that people make to outputs."""

import csv
from pathlib import Path

from reame.files.inputs import read_rows
from tests.support.batches import write_lines, write_workbook
from tests.support.tasks import tickets

TRUTH = {text: values["topic"] for text, values in tickets(400)}
TEXTS = list(TRUTH)


def load(path):
    return [row.fields for row in read_rows(Path(path))]


def save(path, rows):
    path = Path(path)
    if path.suffix == ".jsonl":
        return write_lines(path, rows)
    if path.suffix == ".xlsx":
        return write_workbook(path, Sheet=[list(rows[0]), *(list(row.values()) for row in rows)])
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def sheet(path="in.csv", rows=40, filled=30, first=0):
    texts = enumerate(TEXTS[first : first + rows])
    return save(path, [{"id": n, "text": text, "topic": TRUTH[text] * (n < filled)} for n, text in texts])


def another(topic):
    return "billing" if topic != "billing" else "account"
