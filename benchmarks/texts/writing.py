"""Requests to write: rewriting, whose answer leans on the prompt, and lists and prose, which cannot."""

import random

from benchmarks.texts.phrases import fill

# From an edit that keeps nearly every word to one that should keep few.
EDITS = (
    "[Correct the spelling in|Fix the typos in] this note. Reply with the whole corrected note.",
    "Rewrite this note in a more [formal|polite|professional] tone, keeping every detail.",
    "Rewrite this note in your own words for [a new colleague|a customer|the company newsletter].",
)

_NOTE_SENTENCES = (
    "The [budget|planning|safety] meeting got moved to {weekday} because {person} is stuck in {city}.",
    "We [still need|are waiting for] <3-40> [signed forms|spare chairs|laptops] from the {city} office.",
    "[Heads up|Just so you know], the [printer|lift|coffee machine] on floor <2-9> is broken again.",
    "{person} [reckons|says] the [new website|catalogue|audit] won't be ready before {month}.",
    "Sales [went up|dropped] by <2-30> percent in {month}, mostly [thanks to|because of] the weather.",
    "If you [can't make it|have questions|spot a mistake], drop {person} a line by {weekday}.",
    "Don't forget to hand in your [expenses|timesheets|holiday requests] before the end of {month}.",
    "The [client|supplier|landlord] wasn't happy with our last [offer|letter|invoice], so we're redoing it.",
    "About <10-90> people signed up for the [workshop|summer party|training], way more than we expected.",
    "Parking will be [a mess|tight] next week while they [dig up the road|repaint the garage].",
    "Big thanks to {person} for [sorting out|cleaning up] the [archive|storeroom|mailing list] so quickly.",
    "We're trying out a new [booking system|courier|caterer] for <2-9> weeks, so tell us how it goes.",
)

_LIST = (
    "[List|Give me|Suggest|Brainstorm] [twelve|fifteen|twenty] "
    "[gift ideas|weekend activities|ways to save money|dinner ideas|useful habits|things to pack|"
    "skills to learn|common mistakes|questions to ask|small business ideas] for "
    "[a retired teacher|a student|a family with twins|a night nurse|a young couple|a keen cyclist|a chef] "
    "[living in|moving to|visiting] {city}. [Number them.|Use a numbered list.|Explain each in one line.]"
)

_SHORT_LIST = (
    "[List|Name|Give me] [twelve|fifteen|twenty] "
    "[fruits|countries|animals|colours|sports|metals|rivers|jobs|languages|trees|cities|tools|birds|spices]. "
    "[Number them|Use a numbered list], with [names only|no descriptions]."
)

_PROSE = (
    "[Write|Compose] a [long|detailed|vivid] [story|diary entry|magazine article|letter] about "
    "[a beekeeper|a tram driver|two sisters|an old sailor|a young doctor|a locksmith|a translator|a baker] "
    "in {city} [and|facing|surprised by] "
    "[a sudden storm|a lost map|an old debt|a power cut|a strange guest|a broken promise|a long winter]."
)


def rewriting(rng: random.Random, edit: str) -> str:
    note = " ".join(fill(rng, sentence) for sentence in rng.sample(_NOTE_SENTENCES, 5))
    return f"{fill(rng, edit)}\n\n{_with_typos(rng, note)}"


def fresh_list(rng: random.Random) -> str:
    return fill(rng, _LIST)


def short_list(rng: random.Random) -> str:
    return fill(rng, _SHORT_LIST)


def fresh_prose(rng: random.Random) -> str:
    return fill(rng, _PROSE)


def _with_typos(rng: random.Random, text: str) -> str:
    words = text.split()
    long_words = [i for i, word in enumerate(words) if len(word) > 4 and word.isalpha() and word.islower()]
    for i in rng.sample(long_words, min(4, len(long_words))):
        word = words[i]
        at = rng.randrange(1, len(word) - 1)
        words[i] = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return " ".join(words)
