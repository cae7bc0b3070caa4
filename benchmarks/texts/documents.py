"""A city's report on its facilities, about 1,000 tokens long, with questions that it answers."""

import random
from dataclasses import dataclass

from benchmarks.texts.phrases import choices, fill

_SECTIONS = 10
_FACTS_A_SECTION = 6

_FACILITIES = choices("""library, swimming pool, museum, concert hall, covered market, botanical garden,
    ice rink, observatory, ferry terminal, youth centre, art gallery, aquarium, sports hall, theatre, zoo,
    music school, bus station, climbing centre""")

# A fact's wordings, and the question that it answers.
_FACTS = {
    "[The {it} is managed by {person}, who [moved here from {city}|took the post in {month}]."
    "|{person} has managed the {it} for the past <2-19> years.]": "Who manages the {it}?",
    "[The {it} opened in <1890-2015>, after [a long public campaign|several years of delay]."
    "|It was in <1890-2015> that the {it} first opened its doors.]": "In which year did the {it} open?",
    "[The {it} employs <8-95> people, [most of them part-time|a few more than last year]."
    "|A staff of <8-95> people keeps the {it} running.]": "How many people work at the {it}?",
    "[Over the year the {it} welcomed <11-480>,000 visitors, [well above|just short of] its target."
    "|Some <11-480>,000 visitors came to the {it}.]": "How many visitors did the {it} have?",
    "[The {it} is closed every {weekday} for [cleaning|maintenance|staff training]."
    "|To save [energy|money], the {it} now stays closed on {weekday}s.]": "On which day is the {it} closed?",
    "[The council set the budget of the {it} at <120-950>,000 euros."
    "|With a budget of <120-950>,000 euros, the {it} [broke even|ran a small loss].]": (
        "What is the budget of the {it}?"
    ),
    "[Repairs to the [roof|heating|lifts|windows] of the {it} will begin in {month}."
    "|In {month}, builders will start repairs at the {it}, which [flooded|lost power] twice.]": (
        "In which month do repairs begin at the {it}?"
    ),
    "[The {it} has a partner in {city}, with which it [exchanges trainees|shares suppliers]."
    "|A delegation from {city}, where the {it} has a partner, visited in the [spring|autumn].]": (
        "In which city does the {it} have a partner?"
    ),
    "[Visitors to the {it} complained most about [queues|noise|parking|prices|poor signs]."
    "|In a survey, the main complaint about the {it} was [the cafe|litter|short hours|the website].]": (
        "What was the main complaint about the {it}?"
    ),
    "[The {it} stands on [Mill|Harbour|Station|Orchard|Castle] Street, <3-25> minutes from the centre."
    "|You will find the {it} at the end of [Bridge|Chapel|Canal|Linden|Quarry] Street.]": (
        "On which street is the {it}?"
    ),
}


@dataclass(frozen=True)
class Document:
    text: str
    questions: list[str]
    """All different, in random order."""


def document(rng: random.Random) -> Document:
    paragraphs = [fill(rng, "{city}: [annual report on|review of] public facilities, by {person}")]
    questions = []
    for facility in rng.sample(_FACILITIES, _SECTIONS):
        facts = rng.sample(list(_FACTS), _FACTS_A_SECTION)
        sentences = " ".join(fill(rng, fact, it=facility) for fact in facts)
        paragraphs.append(f"{facility.capitalize()}\n{sentences}")
        questions += [_FACTS[fact].format(it=facility) for fact in facts]
    rng.shuffle(questions)
    return Document("\n\n".join(paragraphs), questions)
