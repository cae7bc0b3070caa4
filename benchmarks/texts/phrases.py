"""Word lists, and the template language that turns a few forms into many sentences."""

import random
import re


def choices(text: str) -> list[str]:
    """Split a comma-separated list, which takes far fewer lines than a list of literals."""
    return [" ".join(item.split()) for item in text.split(",")]


FIRST_NAMES = choices("""Aisha, Anders, Beatriz, Callum, Chiara, Daniel, Dmitri, Elena, Emeka, Farah, Grace,
    Hana, Hugo, Ingrid, Isaac, Javier, Kenji, Laura, Leila, Marta, Mateo, Mei, Nadia, Noah, Olga, Omar, Priya,
    Rafael, Ruth, Samir, Sofia, Tariq, Thomas, Vera, Wei, Yusuf, Zoe""")
LAST_NAMES = choices("""Abbott, Alvarez, Banerjee, Becker, Chen, Costa, Dubois, Eriksen, Fischer, Gallagher,
    Haddad, Ivanov, Jensen, Kaplan, Kowalski, Lindqvist, Mensah, Moretti, Nakamura, Novak, Okafor, Park,
    Quinn, Rahman, Reyes, Silva, Thompson, Usman, Varga, Walsh, Yilmaz, Zhang""")
CITIES = choices("""Adelaide, Antwerp, Austin, Bergen, Bilbao, Bologna, Bristol, Calgary, Cork, Denver,
    Dresden, Durban, Gdansk, Glasgow, Graz, Halifax, Izmir, Leeds, Lyon, Mombasa, Nantes, Osaka, Porto, Pune,
    Recife, Seville, Tampere, Toledo, Utrecht, Wellington""")
MONTHS = choices("""January, February, March, April, May, June, July, August, September, October, November,
    December""")
WEEKDAYS = choices("Monday, Tuesday, Wednesday, Thursday, Friday")
# Each is one token in the usual vocabularies, with or without a space before it.
_SHORT_WORDS = choices("""after, air, and, back, book, box, but, can, car, city, day, door, down, end, face,
    fire, for, from, game, good, group, hand, head, high, home, house, land, last, left, life, light, line,
    long, man, name, new, night, not, old, one, open, order, out, over, part, place, point, right, road,
    room, run, side, small, state, the, time, town, two, under, water, way, with, work, year""")

_ALTERNATIVES = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"<(\d+)-(\d+)>")


def person(rng: random.Random) -> str:
    return f"{rng.choice(FIRST_NAMES)} {rng.choice(LAST_NAMES)}"


def words(rng: random.Random, tokens: int) -> str:
    """Text without meaning, whose length in tokens is known without a tokenizer."""
    return " ".join(rng.choices(_SHORT_WORDS, k=tokens))


def fill(rng: random.Random, template: str, **fields: object) -> str:
    """Draw one reading of a template.

    `[a|b]` is either alternative and may nest, `<3-9>` is a number in that range, and `{name}` is one of
    `fields` or a random `person`, `city`, `month` or `weekday`.
    """
    replaced = 1
    while replaced:
        template, replaced = _ALTERNATIVES.subn(lambda match: rng.choice(match[1].split("|")), template)
    template = _RANGE.sub(lambda match: str(rng.randint(int(match[1]), int(match[2]))), template)
    drawn = {
        "person": person(rng),
        "city": rng.choice(CITIES),
        "month": rng.choice(MONTHS),
        "weekday": rng.choice(WEEKDAYS),
    }
    return template.format_map(drawn | fields)
