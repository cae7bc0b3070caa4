"""Inputs for batch jobs, and a worker that needs no model."""

import csv
import json
import zlib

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


def write_pdf(path, *pages):
    """A page is a line of text, or None for a picture, as a scanner makes it."""
    pixel = zlib.compress(b"\0")
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Count %d /Kids [%s] >>"
        % (len(pages), b" ".join(b"%d 0 R" % (5 + 2 * n) for n in range(len(pages)))),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        b"<< /Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8 "
        b"/Filter /FlateDecode /Length %d >>\nstream\n%s\nendstream" % (len(pixel), pixel),
    ]
    for text in pages:
        uses = b"/XObject << /I 4 0 R >>" if text is None else b"/Font << /F 3 0 R >>"
        drawn = b"/I Do" if text is None else b"BT /F 12 Tf 50 700 Td (%s) Tj ET" % text.encode("cp1252")
        page = b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << %s >> /Contents %d 0 R >>"
        objects += [
            page % (uses, len(objects) + 2),
            b"<< /Length %d >>\nstream\n%s\nendstream" % (len(drawn), drawn),
        ]
    data, places = b"%PDF-1.4\n", b""
    for number, body in enumerate(objects, start=1):
        places += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + 1
    end = b"xref\n0 %d\n0000000000 65535 f \n%strailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n"
    path.write_bytes(data + end % (size, places, size, len(data)))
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
