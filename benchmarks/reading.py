"""Times `reame read` on generated files of two sizes, and watches its memory.

python -m benchmarks.reading
"""

import argparse
import io
import json
import random
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import xlsxwriter
from PIL import Image, ImageDraw, ImageFont
from reportlab.pdfgen.canvas import Canvas

from benchmarks.report import table

COLUMNS = ("id", "customer", "title", "amount", "day")
WORDS = "lamp parcel cable invoice broken late twice charged refund café Müller order screen again".split()  # noqa: SIM905
INVOICE_LINES = 30


def rows(count: int) -> Iterator[tuple[int, str, str, float, str]]:
    rng = random.Random(count)
    for number in range(1, count + 1):
        title = " ".join(rng.choices(WORDS, k=10))
        yield number, f"Customer {number % 977}", title, number % 9973 / 4, f"2024-03-{number % 28 + 1:02}"


def write_csv(path: Path, count: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(COLUMNS) + "\n")
        file.writelines('{},{},"{}, thanks",{},{}\n'.format(*row) for row in rows(count))


def write_json_lines(path: Path, count: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in rows(count))


def write_xlsx(path: Path, count: int) -> None:
    """Its sheet is spelt out here, since a library would take minutes over a million rows."""

    def cell(value: object) -> str:
        is_text = isinstance(value, str)
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if is_text else f"<c><v>{value}</v></c>"

    with xlsxwriter.Workbook(empty := io.BytesIO()) as book:
        book.add_worksheet()
    with (
        zipfile.ZipFile(empty) as parts,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out,
    ):
        for name in parts.namelist():
            before, is_sheet, after = parts.read(name).decode().partition("<sheetData/>")
            with io.TextIOWrapper(out.open(name, "w"), encoding="utf-8") as part:
                part.write(before)
                if is_sheet:
                    part.write(f"<sheetData><row>{''.join(map(cell, COLUMNS))}</row>")
                    part.writelines(f"<row>{''.join(map(cell, row))}</row>" for row in rows(count))
                    part.write(f"</sheetData>{after}")


def invoices(count: int) -> Iterator[list[tuple[int, int, str]]]:
    """Each is a page's cells, with their places in points from its top left."""
    lines = rows(count * INVOICE_LINES)
    for _ in range(count):
        yield [
            (x, 60 + 22 * line, str(value))
            for line, row in zip(range(INVOICE_LINES), lines, strict=False)
            for x, value in zip((30, 70, 140, 470, 520), row, strict=True)
        ]


def write_pdfs(folder: Path, count: int) -> None:
    folder.mkdir()
    for number, cells in enumerate(invoices(count)):
        canvas = Canvas(str(folder / f"{number}.pdf"))
        canvas.setFont("Helvetica", 8)
        for x, y, text in cells:
            canvas.drawString(x, 842 - y, text)
        canvas.save()


def write_scans(folder: Path, count: int) -> None:
    folder.mkdir()
    for number, cells in enumerate(invoices(count)):
        page = Image.new("L", (595 * 3, 842 * 3), "white")
        for x, y, text in cells:
            ImageDraw.Draw(page).text((3 * x, 3 * y), text, font=ImageFont.load_default(24))
        page.save(folder / f"{number}.png")


INPUTS: dict[str, tuple[Callable[[Path, int], None], tuple[int, ...]]] = {
    "pdf": (write_pdfs, (100, 1000)),
    "csv": (write_csv, (100_000, 1_000_000)),
    "jsonl": (write_json_lines, (100_000, 1_000_000)),
    "xlsx": (write_xlsx, (100_000, 1_000_000)),
    "scan": (write_scans, (2,)),
}


def measure(path: Path, count: int) -> tuple[float, int]:
    """Seconds from the command's start, and the most memory that it and its parser held together."""
    with (output := path.with_name("rows")).open("wb") as file:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, "-m", "reame", "read", path], stdout=file, stderr=subprocess.DEVNULL
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.05)
        seconds = time.perf_counter() - started
    with output.open("rb") as file:
        if process.returncode or sum(1 for _ in file) != count:
            raise SystemExit(f"{path.name} was not read whole.")
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--input", action="append", choices=INPUTS, help="Only these. By default, all.")
    parser.add_argument("--folder", type=Path, help="Keep the generated files there, and use those it has.")
    parser.add_argument("--generate", action="store_true", help="Only fill --folder.")
    arguments = parser.parse_args()
    figures = [["Input", "Count", "Seconds", "A second", "Peak MiB"]]
    with TemporaryDirectory() as scratch:
        for kind in arguments.input or INPUTS:
            write, counts = INPUTS[kind]
            for count in counts:
                if not (path := Path(arguments.folder or scratch, f"{kind}-{count}")).exists():
                    write(path, count)
                if not arguments.generate:
                    seconds, peak = measure(path, count)
                    rate = f"{count / seconds:,.{0 if count > seconds else 2}f}"
                    figures.append([kind, f"{count:,}", f"{seconds:.1f}", rate, str(peak >> 20)])
    print(table(figures))


if __name__ == "__main__":
    main()
