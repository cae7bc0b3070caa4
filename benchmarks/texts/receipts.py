"""Receipts with the fields to copy from them: generated, of about 450 tokens, or real, from a folder."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from benchmarks.errors import RaceError
from benchmarks.texts.phrases import CITIES, LAST_NAMES, choices, fill

_LINES = 11

_GOODS = choices("""APPLE JUICE, BATTERIES AA, BLACK TEA, BROWN RICE, CANDLES, DISH SOAP, ENVELOPES, FLOUR,
    GARDEN GLOVES, GLUE STICK, HONEY, LIGHT BULB, MASKING TAPE, NOTEBOOK A5, OLIVE OIL, PAINT BRUSH, PEANUTS,
    RYE BREAD, SHAMPOO, SPONGES, TINNED TOMATOES, TOOTHPASTE, WOOD SCREWS, YOGHURT""")
_HEAD = """{company}
{street}
{town}
TEL: 0<10-99>-<1000000-9999999>
[TAX INVOICE|CASH SALE|RECEIPT] NO. <100000-999999>
DATE: {date} <10-21>:<10-59>
[CASHIER|SERVED BY]: {person}
[ITEM QTY PRICE AMOUNT|DESCRIPTION QTY EACH SUM]"""
_FOOT = """SUBTOTAL {net:.2f}
[TAX|VAT] 6% {tax:.2f}
[TOTAL|TOTAL DUE|GRAND TOTAL] {total}
[CASH|PAID] {paid:.2f}
CHANGE {change:.2f}
[THANK YOU, PLEASE COME AGAIN|GOODS SOLD ARE NOT RETURNABLE|KEEP THIS RECEIPT FOR RETURNS]"""


@dataclass(frozen=True)
class Receipt:
    text: str
    record: dict[str, object] | None


def receipt(rng: random.Random) -> Receipt:
    company = fill(rng, "{name} [TRADING|STORES|MARKET|& SONS] [LTD|CO.|PLC]", name=rng.choice(LAST_NAMES))
    street = fill(rng, "[NO.|UNIT|LOT] <1-240>, [MILL|HARBOUR|STATION|ORCHARD|CASTLE] [ROAD|STREET|LANE],")
    town = f"{rng.randrange(10_000, 100_000)} {rng.choice(CITIES)}"
    date = f"{rng.randint(1, 28):02}/{rng.randint(1, 12):02}/{rng.randint(2019, 2025)}"
    bought = [
        (goods, rng.randint(1, 6), rng.randrange(50, 2500) / 100) for goods in rng.sample(_GOODS, _LINES)
    ]
    net = sum(count * price for _, count, price in bought)
    tax = round(0.06 * net, 2)
    total, paid = f"{net + tax:.2f}", 50 * ((net + tax) // 50 + 1)
    lines = [
        fill(rng, _HEAD, company=company, street=street, town=town, date=date),
        *(
            f"{rng.randrange(1000, 10_000)} {goods}\n{count} X {price:.2f} {count * price:.2f}"
            for goods, count, price in bought
        ),
        fill(rng, _FOOT, net=net, tax=tax, total=total, paid=paid, change=paid - net - tax),
    ]
    record = {"company": company, "date": date, "address": f"{street} {town}", "total": total}
    return Receipt("\n".join(lines).upper(), {name: value.upper() for name, value in record.items()})


def read_folder(folder: Path) -> list[Receipt]:
    """Each `NAME.txt` is a text, and a `NAME.json` beside it holds its fields."""
    found = []
    for file in sorted(folder.glob("*.txt")):
        fields = file.with_suffix(".json")
        try:
            record = dict(json.loads(fields.read_bytes())) if fields.exists() else None
            found.append(Receipt(file.read_text("utf-8-sig"), record))
        except (OSError, ValueError, TypeError) as error:
            raise RaceError(
                f"Cannot read {file} as UTF-8, with its fields as a JSON object: {error}"
            ) from None
    if sum(bool(each.record) for each in found) < 2:
        raise RaceError(f"{folder} needs two examples: each is a NAME.txt with its fields in NAME.json.")
    return found
