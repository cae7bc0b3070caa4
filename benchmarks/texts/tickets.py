"""Messages to a shop's support desk, each with the record that should be extracted from it."""

import datetime
import random
from dataclasses import dataclass

from benchmarks.texts.phrases import CITIES, MONTHS, choices, fill, person

EXTRACTION_RULES = """\
You work at the support desk of an online shop. Turn each customer message into one JSON object with \
exactly these keys, in this order:
- customer: the full name of the person who wrote the message
- city: the city where the customer lives
- order_id: the order number, as a string
- order_date: the day of the order, written as YYYY-MM-DD
- product: the name of the product, in the singular
- quantity: how many were ordered, as an integer
- total: the amount paid, as a number without a currency sign
- problem: one of damaged, late, wrong_item, faulty, billing
- request: one of refund, replacement, callback
Use only what the message says. Write null for anything that it leaves out. Reply with the JSON object on \
one line and nothing else."""

CLASSIFICATION_RULES = """\
You route messages for the support desk of an online shop. Choose the one label that fits the message best.
- damaged: the goods or their packaging were broken on the way
- late: the order has not arrived, or arrived after the promised day
- wrong_item: the parcel held something other than what was ordered
- faulty: the goods look fine but do not work as they should
- billing: a wrong charge, invoice or discount
Reply with the label and nothing else."""

_PRODUCTS = choices("""desk lamp, electric kettle, wireless keyboard, camping stove, wall clock, hair dryer,
    bicycle pump, coffee grinder, baby monitor, cordless drill, kitchen scale, space heater, travel adapter,
    ceiling fan, rice cooker, garden sprinkler, label printer, smoke alarm, steam iron, record player""")
_QUANTITIES = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six"}
_PROBLEMS = {
    "damaged": "[The box was crushed|One came with a cracked casing|They arrived [dented|badly scratched]]",
    "late": "[Nothing has arrived yet|The parcel is <5-20> days overdue|Tracking has not moved for a week]",
    "wrong_item": "[You sent a different model|The parcel held towels instead|They are the wrong colour]",
    "faulty": "[One stopped working after a day|None of them works properly|They make a grinding noise]",
    "billing": "[My card was charged twice|The discount was never applied|The invoice has the wrong tax]",
}
_REQUESTS = {
    "refund": "[I want my money back.|Please refund me.|Could I get a refund?]",
    "replacement": "[Please send new ones.|Can you replace them?|I need replacements soon.]",
    "callback": "[Please phone me.|Could someone ring me on {weekday}?|Call me back today.]",
}
_PURCHASES = (
    "[I ordered|I bought|We purchased] {goods} on {date} for ${total} ([order|ref.|order no.] {order_id}).",
    "On {date} I paid ${total} for {goods}, [order|reference] {order_id}.",
    "[This is about|I am writing about|Regarding] order {order_id} of {date}: {goods}, ${total} in all.",
    "My order {order_id} ({goods}, ${total}) was placed on {date}.",
)
_LETTERS = (
    "[Hi|Hello|Good morning], [this is|I am|my name is] {customer} from {city}. {body}",
    "{body} [Thanks|Regards|Best wishes], {customer}, {city}",
    "{customer} here, in {city}. {body}",
    "[Dear team|Hello], I live in {city}. {body} - {customer}",
)
LABELS = tuple(_PROBLEMS)
# What people add to a complaint. None of it bears on the label.
_ASIDES = (
    "I have been a customer for <2-12> years, and [this has never happened before|I expected better].",
    "I [wrote to|tried to reach] your colleague {person} on {weekday}, but have not heard back.",
    "It was meant as a present for my [sister|father|neighbour], who is moving to {city} in {month}.",
    "I am at work until <3-7> o'clock on most days, so [email|a text message] is the best way to reach me.",
    "The [chat|form] on your website kept me waiting for <10-50> minutes and then closed by itself.",
    "[A friend|My colleague] {person} recommended your shop, which is why I did not go elsewhere.",
    "I can send [photographs|a copy of the confirmation] if that helps you to look into the matter.",
    "Please note that I will be away in {city} for <2-9> days, starting next {weekday}.",
    "My customer number should be <100000-999999>, unless it changed when I moved in {month}.",
    "I have read the help pages [twice|carefully], and none of the answers there fits my case.",
)


@dataclass(frozen=True)
class Ticket:
    text: str
    record: dict[str, object]


def ticket(rng: random.Random) -> Ticket:
    """Part of the record is copied from the text; the date, quantity and labels have to be worked out."""
    day = datetime.date(2023, 1, 1) + datetime.timedelta(days=rng.randrange(1000))
    product, quantity = rng.choice(_PRODUCTS), rng.choice(list(_QUANTITIES))
    problem, request = rng.choice(list(_PROBLEMS)), rng.choice(list(_REQUESTS))
    total = rng.randrange(2000, 60000) / 100
    record: dict[str, object] = {
        "customer": person(rng),
        "city": rng.choice(CITIES),
        "order_id": str(rng.randrange(10_000, 100_000)),
        "order_date": day.isoformat(),
        "product": product,
        "quantity": quantity,
        "total": total,
        "problem": problem,
        "request": request,
    }
    purchase = fill(
        rng,
        rng.choice(_PURCHASES),
        goods=f"{rng.choice([quantity, _QUANTITIES[quantity]])} {product}s",
        date=fill(rng, "[{day} {month}|{month} {day},] {year}", **_spelt(day)),
        total=f"{total:.2f}",
        order_id=record["order_id"],
    )
    body = f"{purchase} {fill(rng, _PROBLEMS[problem])}. {fill(rng, _REQUESTS[request])}"
    return Ticket(fill(rng, rng.choice(_LETTERS), body=body, **record), record)


def short_ticket(rng: random.Random) -> str:
    """One line, of about 20 tokens."""
    problem, request = rng.choice(list(_PROBLEMS.values())), rng.choice(list(_REQUESTS.values()))
    return fill(rng, f"{problem} (order <10000-99999>). {request}")


def long_ticket(rng: random.Random) -> str:
    """About 150 tokens, with the chat template's own."""
    complaint = ticket(rng).text.removesuffix(".") + "."
    return " ".join([complaint, *(fill(rng, aside) for aside in rng.sample(_ASIDES, rng.randint(4, 5)))])


def _spelt(day: datetime.date) -> dict[str, object]:
    # Not strftime: its month names follow the locale, and a seed must give the same text everywhere.
    return {"day": day.day, "month": MONTHS[day.month - 1], "year": day.year}
