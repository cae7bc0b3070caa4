"""Inputs for batch jobs, and a worker that needs no model."""

import csv
import json

import openpyxl

from reame.batch.work import Answer
from reame.protocol.endpoints import CHAT


def write_lines(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def request_line(name, content, **fields):
    body = {"model": "any", "messages": [{"role": "user", "content": content}], "max_tokens": 4} | fields
    return {"custom_id": name, "method": "POST", "url": CHAT, "body": body}


def said(text, finish_reason="stop", **verdicts):
    choice = {"message": {"content": text}, "finish_reason": finish_reason, **verdicts}
    return Answer(200, {"choices": [choice], "usage": {"completion_tokens": 1}})


class Parrot:
    """Gives what `reply` makes of each prompt, and notes the prompts in their order."""

    def __init__(self):
        self.model = "parrot"
        self.context = 2048
        self.reply = lambda prompt: said(prompt.upper())
        self.asked = []

    def compute(self, requests):
        for request in requests:
            self.asked.append(prompt := request.body["messages"][-1]["content"])
            yield request, self.reply(prompt)
