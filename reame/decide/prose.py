"""Tells where a number, an amount or a date is the result of an answer, and where it is only mentioned."""

import re

from reame.decide.checking.document import plain
from reame.decide.mentions import Mention, mentions
from reame.decide.results import Result, in_words, words

_MARKUP = re.compile(r"`|(?<!\d)\*|\*(?!\d)|\\[()\[\]$]|(?<=\d)\$(?=\W*$)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^\W\d])|(?<![:=\n])\n+")

_ASKS_HOW_MUCH = re.compile(
    r"\bhow (many|much|long|old|far|fast|often|tall|high)\b"
    r"|\b(wie ?viele?|combien|hoeveel|cuánt[oa]s?|quant[oaie]s?)\b|多少"
)
_ASKS_FOR_A_VALUE = re.compile(
    r"\b(calculate|compute|solve|convert|^when|(what|which) (date|day|time|year|percent\w*|fraction))\b"
    r"|\d ?[+*\u00d7÷^] ?\d|\bwhat(?: is|'s) \W?\d"
    r"|\b(what|find)\b.{0,30}\b(total|sum|cost|price|number|amount|average|mean|value|product|difference"
    r"|area|date|profit|speed|distance|age|weight|length|perimeter)\b"
)
_ASKS_FOR_A_CHOICE = re.compile(
    r"^(should|shall|is|are|was|were|do|does|did|who|why)\b|\bwhich (?!date|day|time|year|percent|fraction)"
    r"|\b(should|shall) \w+ do\b|\b(approve|reject|decide|whether)\b"
)

# What comes just before a result that is announced as one.
_ANNOUNCED = re.compile(r"(\b(answer|result)( is|:| is:)|\\boxed\{|^####)\s*(about |approximately )?$")
_CONCLUDED = re.compile(r"([=≈]|^(so|thus|therefore|hence),?)\s*(about |approximately )?$")
# All that comes before the value in a plain statement, such as "The total is" or "There are".
_STATED = re.compile(
    r"((so|thus|therefore|hence|about|approximately),? )?(([^\W\d]+ ){1,3}(is|are|was|were) (about )?)?"
)
_FILLER = re.compile(r"the|an?|it|that|there|is|are|was|were|so|thus|therefore|hence|about|approximately")
_MOST_WORDS_AFTER = 2

_NEGATIONS = {"no", "not", "never", "cannot", "false", "incorrect"}
# Groups of words that exclude one another, so that "5 more" is not "5 fewer", nor "May 5" "June 5".
_ALTERNATIVES = [
    [re.compile(rf"(?<!\w)({side})(?!\w)") for side in group.split()]
    for group in (
        r"approv\w+|accept\w* reject\w*|den[yi]\w*|declin\w+",
        "more|over|above|least|[>≥]=? less|fewer|under|below|most|[<≤]=?",
        r"increas\w+|rise|rose|up|profit|gain\w* decreas\w+|fall|fell|down|loss|los[et]s?",
        "before after",
        "buy|bought sell|sold",
        "monday tuesday wednesday thursday friday saturday sunday",
        "jan(uary)? feb(ruary)? mar(ch)? apr(il)? may june? july? aug(ust)? sept?(ember)? oct(ober)? "
        "nov(ember)? dec(ember)?",
    )
]


class ProseReader:
    """Finds the results of the answers to one question."""

    def __init__(self, question: str = "") -> None:
        sentences = _SENTENCE_END.split(plain(question[-2000:]))
        # The middle of a long message is a document, which asks nothing of us.
        asking = [each for each in sentences if each.endswith("?")][-2:] or [sentences[0], *sentences[-2:]]
        self._wants_value = any(map(_asks_for_a_value, asking))
        self._wants_choice = any(map(_ASKS_FOR_A_CHOICE.search, asking))
        self._given = {found.result.value for each in sentences for found in mentions(each)}
        self._given |= {part for value in self._given if "(" not in value for part in value.split()}

    def result(self, text: str) -> Result:
        """A number, an amount or a date where that is the result, and otherwise the answer's words."""
        sentences = _SENTENCE_END.split(_MARKUP.sub("", plain(text)).strip())
        for place in reversed(range(len(sentences))):
            if values := mentions(sentences[place], self._given):
                found = self._chosen(sentences, place, values)
                return _qualified(found, sentences, place) if found else in_words(text)
        return in_words(text)

    def _chosen(self, sentences: list[str], place: int, values: list[Mention]) -> Result | None:
        last = values[-1]
        before, after = sentences[place][: last.start], words(sentences[place][last.end :])
        if len(after) <= _MOST_WORDS_AFTER and _ANNOUNCED.search(before):
            return last.result
        is_concluded = len(after) <= _MOST_WORDS_AFTER and _CONCLUDED.search(before)
        if self._wants_value:
            # As in "There are 168 bottles in 14 crates", an answer often ends on a number from the question.
            new = [each for each in values if each.result.value not in self._given]
            return (last if is_concluded or not new else new[-1]).result
        is_sum = is_concluded or last.result.value in _worked_out(sentences)
        if is_sum and place == len(sentences) - 1 and not self._wants_choice:
            return last.result
        if len(sentences) == 1 and len(after) <= _MOST_WORDS_AFTER and _STATED.fullmatch(before):
            subject = (word for word in (*words(before), *after) if not _FILLER.fullmatch(word))
            return last.result._replace(subject=frozenset(subject))
        return None


def _asks_for_a_value(sentence: str) -> bool:
    is_open = _ASKS_FOR_A_VALUE.search(sentence) and not _ASKS_FOR_A_CHOICE.search(sentence)
    return bool(is_open or _ASKS_HOW_MUCH.search(sentence))


def _worked_out(sentences: list[str]) -> list[str]:
    """The value on which an answer's last sum ends, if it has one."""
    sums = [sentence.rpartition("=")[2].strip() for sentence in sentences if "=" in sentence]
    return [found.result.value for each in sums[-1:] for found in mentions(each)[:1]]


def _qualified(found: Result, sentences: list[str], place: int) -> Result:
    """With what the answer says for or against the value. Steps of its working are left out."""
    said = words(sentences[0])[:1] + words(sentences[place].replace("n't", " not"))
    opening = [each for each in sentences[:1] if not mentions(each)]
    around = " ".join([*opening, *sentences[place:]])
    sides = (frozenset(n for n, side in enumerate(group) if side.search(around)) for group in _ALTERNATIVES)
    value = " ".join([*sorted(_NEGATIONS.intersection(said)), found.value])
    return found._replace(value=value, sides=tuple(sides))
