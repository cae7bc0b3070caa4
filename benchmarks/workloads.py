"""What is asked of a server, as plain data: every contender runs the same script."""

import itertools
import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial

from benchmarks.errors import RaceError
from benchmarks.texts import abroad, documents, phrases, receipts, tickets, writing

Message = tuple[str, str]  # role, content

_TEMPLATE_TOKENS = 14  # What SmolLM2's chat template adds to a system and a user message.


class Unit(str, Enum):
    LATENCY = "s"  # the median request
    WALL_A_REQUEST = "s a request"
    WALL_100_TOKENS = "s per 100 tokens"  # of output; reading the prompts is part of the time
    ROWS_AN_HOUR = "rows an hour"
    PROMPT_TOKENS_A_SECOND = "prompt tokens a second"  # the median request
    GAIN = "x"
    MEBIBYTES = "MiB"


@dataclass(frozen=True)
class Prompt:
    messages: tuple[Message, ...]
    max_tokens: int
    labels: tuple[str, ...] = ()
    """The answer must be one of these."""


@dataclass(frozen=True)
class Leg:
    """Requests that are timed together and make one row of the report."""

    name: str
    prompts: list[Prompt]
    unit: Unit = Unit.LATENCY
    users: int = 1
    after_restart: bool = False
    gain_over: str | None = None
    """Another leg's name: report also how many times faster than that leg this one is."""


class Dealer:
    """Deals one workload's prompts for a whole race, never the same one twice."""

    def __init__(self, seed: str, scale: int, texts: Sequence[receipts.Receipt] = ()) -> None:
        self.rng = random.Random(seed)
        self.scale = scale
        self.texts = texts
        """Real receipts, to be dealt in place of generated ones."""
        self._dealt: set[str] = set()

    def deal(
        self, count: int, draw: Callable[[random.Random], str], max_tokens: int, *prefix: Message
    ) -> list[Prompt]:
        return [Prompt((*prefix, ("user", self.new(draw))), max_tokens) for _ in range(count)]

    def new(self, draw: Callable[[random.Random], str]) -> str:
        for _ in range(1000):
            if (text := draw(self.rng)) not in self._dealt:
                self._dealt.add(text)
                return text
        raise RaceError("A workload ran out of distinct prompts. Lower --scale or --rounds.")


def _few_shot(
    dealer: Dealer, rules: str, answer: Callable[[tickets.Ticket], str], examples: int, max_tokens: int
) -> Callable[[int], list[Prompt]]:
    prefix = [("system", rules)]
    for _ in range(examples):
        example = tickets.ticket(dealer.rng)
        prefix += [("user", example.text), ("assistant", answer(example))]
    return lambda count: dealer.deal(count, lambda rng: tickets.ticket(rng).text, max_tokens, *prefix)


def extractions(dealer: Dealer) -> Callable[[int], list[Prompt]]:
    return _few_shot(dealer, tickets.EXTRACTION_RULES, lambda t: json.dumps(t.record), 4, max_tokens=160)


def _first_and_later(name: str, prompts: list[Prompt]) -> list[Leg]:
    return [
        Leg(f"{name}, the very first request", prompts[:1]),
        Leg(f"{name}, requests 2 to 4", prompts[1:4]),
        Leg(f"{name}, from the fifth request on", prompts[4:]),
    ]


def extraction(dealer: Dealer) -> list[Leg]:
    return _first_and_later("Extraction", extractions(dealer)(4 + 4 * dealer.scale))


def extraction_users(dealer: Dealer) -> list[Leg]:
    deal = extractions(dealer)
    return [
        Leg("Extraction, 4 users, the first four requests", deal(4), Unit.WALL_A_REQUEST, users=4),
        Leg("Extraction, 4 users, from the fifth on", deal(4 * dealer.scale), Unit.WALL_A_REQUEST, users=4),
    ]


def extraction_hundred(dealer: Dealer) -> list[Leg]:
    deal = extractions(dealer)
    counts = {"request 1": 1, "requests 2 to 11": 10, "requests 12 to 90": 79, "requests 91 to 100": 10}
    return [Leg(f"Of 100 extractions, {name}", deal(n), Unit.WALL_A_REQUEST) for name, n in counts.items()]


def italian(dealer: Dealer) -> list[Leg]:
    prefix = [("system", abroad.ITALIAN_RULES)]
    for example in (abroad.booking(dealer.rng) for _ in range(4)):
        prefix += [("user", example.text), ("assistant", example.answer)]
    prompts = dealer.deal(4 + 4 * dealer.scale, lambda rng: abroad.booking(rng).text, 160, *prefix)
    return _first_and_later("Italian to YAML", prompts)


def german(dealer: Dealer) -> list[Leg]:
    """Rules, examples and text all stand in one message."""
    examples = [abroad.repair(dealer.rng) for _ in range(4)]
    prefix = abroad.GERMAN_RULES + "".join(f"\n\nBericht: {e.text}\nXML: {e.answer}" for e in examples)
    count = 4 + 4 * dealer.scale
    prompts = dealer.deal(count, lambda rng: f"{prefix}\n\nBericht: {abroad.repair(rng).text}\nXML:", 96)
    return _first_and_later("German to XML", prompts)


def receipt_fields(dealer: Dealer) -> list[Leg]:
    """Most of the work is reading: after two shared examples, each request has some 450 new tokens."""
    if dealer.texts:
        examples = dealer.rng.sample([each for each in dealer.texts if each.record], 2)
        others = [each for each in dealer.texts if each not in examples]
        if not others:
            raise RaceError("--texts holds nothing but the two examples.")
    else:
        examples = [receipts.receipt(dealer.rng) for _ in range(2)]

    def draw(rng: random.Random) -> str:
        return (rng.choice(others) if dealer.texts else receipts.receipt(rng)).text

    prefix = [("system", f"Copy these fields from the text, as JSON: {', '.join(examples[0].record or ())}.")]
    for example in examples:
        prefix += [("user", example.text), ("assistant", json.dumps(example.record, ensure_ascii=False))]
    first, *later = dealer.deal(1 + 3 * dealer.scale, draw, 128, *prefix)
    return [Leg("Receipts, the very first request", [first]), Leg("Receipts, later requests", later)]


def prefill(dealer: Dealer, tokens: int, count: int) -> list[Leg]:
    """Even the system messages differ, so no more than the template's first few tokens can be cached."""
    head = 8

    def prompt() -> Prompt:
        system = dealer.new(partial(phrases.words, tokens=head))
        user = phrases.words(dealer.rng, tokens - head - _TEMPLATE_TOKENS)
        return Prompt((("system", system), ("user", user)), max_tokens=1)

    prompts = [prompt() for _ in range(count * dealer.scale)]
    return [Leg(f"Prefill of {tokens:,} tokens", prompts, Unit.PROMPT_TOKENS_A_SECOND)]


def classification(dealer: Dealer) -> list[Leg]:
    deal = _few_shot(
        dealer, tickets.CLASSIFICATION_RULES, lambda t: str(t.record["problem"]), 4, max_tokens=8
    )
    return [
        Leg("Classification, the very first request", deal(1)),
        Leg("Classification, later requests", deal(5 * dealer.scale)),
    ]


def labels(dealer: Dealer) -> list[Leg]:
    """A night's job, so the first rows, which also compute the rules, are timed apart."""

    def deal(count: int) -> list[Prompt]:
        rows = dealer.deal(count, tickets.long_ticket, 32, ("system", tickets.CLASSIFICATION_RULES))
        return [replace(row, labels=tickets.LABELS) for row in rows]

    return [
        Leg("Labels, the first four rows", deal(4), Unit.ROWS_AN_HOUR, users=4),
        Leg("Labels, later rows", deal(8 * dealer.scale), Unit.ROWS_AN_HOUR, users=4),
    ]


def questions(dealer: Dealer) -> list[Leg]:
    library = [documents.document(dealer.rng) for _ in range(2 * dealer.scale)]

    def ask_each(number: int) -> list[Prompt]:
        rules = ("system", "You answer questions about a document, briefly and from its text alone.")
        asked = (f"{d.text}\n\nQuestion: {d.questions[number]} Answer in a few words." for d in library)
        return [Prompt((rules, ("user", text)), max_tokens=32) for text in asked]

    return [
        Leg("A new document, first question", ask_each(0)),
        Leg("A known document, second question", ask_each(1)),
        Leg("A known document, first question after a restart", ask_each(2), after_restart=True),
    ]


def rewriting(dealer: Dealer) -> list[Leg]:
    edits = itertools.cycle(writing.EDITS)  # In turn, so that every round has the same mix.
    count = len(writing.EDITS) * dealer.scale
    prompts = dealer.deal(count, lambda rng: writing.rewriting(rng, next(edits)), max_tokens=160)
    return [Leg("Rewriting", prompts, Unit.WALL_100_TOKENS)]


def lists(dealer: Dealer) -> list[Leg]:
    return [Leg("Fresh lists", dealer.deal(2 * dealer.scale, writing.fresh_list, 128), Unit.WALL_100_TOKENS)]


def prose(dealer: Dealer) -> list[Leg]:
    return [Leg("Fresh prose", dealer.deal(2 * dealer.scale, writing.fresh_prose, 128), Unit.WALL_100_TOKENS)]


def prose_users(dealer: Dealer) -> list[Leg]:
    def deal() -> list[Prompt]:
        return dealer.deal(3 * dealer.scale, writing.fresh_prose, 128)

    # The users go first, so whatever a server learns from them counts against the gain.
    in_turn = "Fresh prose, one after another"
    return [
        Leg("Fresh prose, 3 users at once", deal(), Unit.WALL_100_TOKENS, users=3, gain_over=in_turn),
        Leg(in_turn, deal(), Unit.WALL_100_TOKENS),
    ]


WORKLOADS: dict[str, Callable[[Dealer], list[Leg]]] = {
    "extraction": extraction,
    "receipts": receipt_fields,
    "prefill-512": partial(prefill, tokens=512, count=3),
    "prefill-4096": partial(prefill, tokens=4096, count=1),
    "classification": classification,
    "labels": labels,
    "documents": questions,
    "rewriting": rewriting,
    "lists": lists,
    "prose": prose,
    "extraction-users": extraction_users,
    "prose-users": prose_users,
    "italian": italian,
    "german": german,
    "hundred": extraction_hundred,
}


def scripts(
    workload: str, seed: int, scale: int = 1, texts: Sequence[receipts.Receipt] = ()
) -> Iterator[list[Leg]]:
    """A new script for every round. It does not depend on which other workloads are raced."""
    dealer = Dealer(f"{seed}/{workload}", scale, texts)
    while True:
        yield WORKLOADS[workload](dealer)
