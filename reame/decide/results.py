"""Reduces an answer to its result, such as a number or a JSON value, so that answers can be compared."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from reame.decide.checking import amounts, dates
from reame.decide.checking.document import plain

_WORD = re.compile(r"(?<![\w)])-?\d+(?:[.,]\d+)*|\w+")
_MARKUP = re.compile(r"[*`]|\\[()\[\]$]|(?<=\d)\$(?=\W*$)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^\W\d])|\n+")
# A time, a fraction, a range or a version counts as a whole.
_COMPOUND = re.compile(r"(?<![\w.,])\d+(?:[:/-]\d+)+(?: ?[ap]m\b)?|(?<![\w.,])\d+(?:\.\d+){2,}")
_ASKS_FOR_A_VALUE = re.compile(
    r"\b(how (many|much|long|old|far|fast|often)|calculate|compute|solve|convert|^when"
    r"|(what|which) (date|day|time|year|percent\w*|fraction))\b|\d ?[+*\u00d7÷^] ?\d|\bwhat(?: is|'s) \W?\d"
    r"|\bwhat\b.{0,30}\b(total|sum|cost|price|number|amount|average|mean|value|product|difference|area|date)\b"
)
# What comes just before a result that is announced as one.
_ANNOUNCED = re.compile(
    r"(\b(answer|result)( is|:| is:)|=|≈|\\boxed\{|^(so|thus|therefore|hence),?)\s*(about |approximately )?$"
)
# All that comes before the value in a plain statement, such as "The total is" or "There are".
_STATED = re.compile(
    r"((so|thus|therefore|hence|about|approximately),? )?(([^\W\d]+ ){1,3}(is|are|was|were) (about )?)?"
)
_VERDICTS = {"yes", "no", "not", "never", "cannot", "true", "false", "correct", "incorrect"}
_MOST_WORDS_AFTER = 2


class Result(NamedTuple):
    value: str
    unit: str = ""

    def agrees_with(self, other: "Result") -> bool:
        return self.value == other.value and amounts.units_agree(self.unit, other.unit)


class _Value(NamedTuple):
    start: int
    end: int
    result: Result


def of_json(text: str) -> Result:
    with suppress(ValueError, RecursionError):  # It may have been cut short.
        return Result(canonical(read_json(text)))
    return _in_words(text)


def read_json(text: str) -> Any:
    def number(digits: str) -> float:
        return int(value) if (value := float(digits)).is_integer() else value

    return json.loads(text, parse_float=number)


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True)


class ProseReader:
    """Finds the results of the answers to one question."""

    def __init__(self, question: str = "") -> None:
        sentences = _SENTENCE_END.split(plain(question[-2000:]))
        asking = [each for each in sentences if each.endswith("?")][-1:] or sentences
        self._wants_value = any(map(_ASKS_FOR_A_VALUE.search, asking))
        self._given = {value.result.value for each in sentences for value in _values(each)}

    def result(self, text: str) -> Result:
        """A number, an amount or a date where that is the result, and otherwise the answer's words."""
        sentences = _SENTENCE_END.split(_MARKUP.sub("", plain(text)).strip())
        for sentence in reversed(sentences):
            if values := list(_values(sentence)):
                if not (found := self._chosen(sentence, values, is_alone=len(sentences) == 1)):
                    break
                said = words(sentences[0])[:1] + words(sentence.replace("n't", " not"))
                verdicts = sorted(_VERDICTS.intersection(said))
                return found._replace(value=" ".join([*verdicts, found.value]))
        return _in_words(text)

    def _chosen(self, sentence: str, values: list[_Value], *, is_alone: bool) -> Result | None:
        last = values[-1]
        before, after = sentence[: last.start], sentence[last.end :]
        is_stated = is_alone and _STATED.fullmatch(before)
        if (is_stated or _ANNOUNCED.search(before)) and len(words(after)) <= _MOST_WORDS_AFTER:
            return last.result
        if not self._wants_value:
            return None
        # As in "There are 168 bottles in 14 crates", an answer often ends on a number from the question.
        return ([each for each in values if each.result.value not in self._given] or values)[-1].result


def words(text: str) -> list[str]:
    return _WORD.findall(plain(text))


def _in_words(text: str) -> Result:
    return Result(" ".join(words(text)) or text.strip())


def _values(sentence: str) -> Iterator[_Value]:
    days = dates.spans(sentence)
    end = 0
    for match in amounts.PATTERN.finditer(sentence):
        if match.start("digits") < end:
            continue
        start, end = match.span()
        if span := next((span for span in days if span[0] <= match.start("digits") < span[1]), None):
            start, end = span
            result = Result(" ".join(map(str, sorted(dates.readings(sentence[start:end])))))
        elif compound := _COMPOUND.match(sentence, match.start("digits")):
            end, result = compound.end(), Result(sentence[start : compound.end()].replace(" ", ""))
        elif amount := amounts.read(match[0]):
            # 1,200 and 1.200 are read as in English.
            value = (max if "," in match["digits"] else min)(amount.values, key=abs)
            digits = f"{value:f}".rstrip("0").removesuffix(".") if "." in f"{value:f}" else f"{value:f}"
            result = Result(digits if value else "0", amount.unit)
        else:
            result = Result(match[0])
        yield _Value(start, end, result)
