"""How labels are put to a model: by their meaning, and not by their spelling or their order."""

import re
import string
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from reame.request.messages import Conversation, Message

Labels = Sequence[str] | Mapping[str, str]

# The answer is made to start with this. After it a label is a word like any other, and small models choose
# better than after "Label:" or at the very start.
LEAD = "The best label for this is"
# This goes on from the lead. Asked for a label, a small model mostly copies from the list. Asked for the
# topic, it looks at the text.
TOPIC_LEAD = "clear. The text speaks of"
INPUT = "{input}"
"""In a `label_template`, the place of the text that is labelled."""

_BETWEEN_WORDS = re.compile(r"_|(?<=[^\W\d_]{2})-(?=[^\W\d_])|(?<=[a-z]{2})(?=[A-Z][a-z])")
_VERDICTS = {"yes", "no", "true", "false"}
_NEGATIONS = {"no", "not", "non", "without"}
# As "Sentiment:" at the end of a raw prompt.
_CUE = re.compile(r"(?:^|(?<=[\n.!?]))[^\n.!?:]{1,30}:\s*\Z")


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """Each label as plain words, in the order of those. Labels that would then be alike stay as they are."""
    plain = {label: _in_words(label) for label in labels}
    counts = Counter(plain.values())
    spelt = {label: words if counts[words] == 1 else label for label, words in plain.items()}
    return dict(sorted(spelt.items(), key=lambda each: each[1]))


def _in_words(label: str) -> str:
    words = " ".join(_BETWEEN_WORDS.sub(" ", label).split()) or label
    return words.upper() if sum(map(str.isalpha, words)) == 1 else words.lower()  # "A" is not "a".


def topics(labels: Mapping[str, str]) -> dict[str, list[str]]:
    """The words of each label, or else of its description. Nothing if one has none, or is a yes or a no."""
    if any(label.lower() in _VERDICTS for label in labels):
        return {}
    found = {
        label: (not any(map(str.isdigit, label)) and _topic_words(label)) or _topic_words(about)
        for label, about in labels.items()
    }
    return found if all(found.values()) else {}


def _topic_words(text: str) -> list[str]:
    words = (word.strip(string.punctuation) for word in _in_words(text).split())
    return [word for word in words if len(word) > 1 and word[0].isalpha() and word not in _NEGATIONS]


def listing(conversation: Conversation, labels: Mapping[str, str]) -> Conversation:
    """With the labels and their descriptions in its system message, and its examples answered in full."""
    spelt = spellings(labels)
    lines = [f"Answer with exactly one of these labels: {', '.join(spelt.values())}."]
    lines += [f"{words}: {labels[label]}" for label, words in spelt.items() if labels[label]]
    messages = [
        each._replace(content=f"{LEAD} {spelt[each.content.strip()]}") if _is_answer(each, labels) else each
        for each in conversation.messages
    ]
    return replace(conversation, messages=messages).instructed("\n".join(lines))


def spellings_in(text: str, labels: Collection[str]) -> dict[str, str] | None:
    """Each label as a raw prompt spells it, in the order of those. None unless it names them all."""
    found = {label: _named(text, label) for label in labels}
    if not all(found.values()):
        found = {label: _named(text, label, re.IGNORECASE) for label in labels}
    if len(set(found.values()) - {""}) < len(labels):
        return None
    return dict(sorted(found.items(), key=lambda each: each[1]))


def _named(text: str, label: str, flags: int = 0) -> str:
    match = re.search(rf"(?<!\w){re.escape(label)}(?!\w)", text, flags if len(label) > 1 else 0)
    return match[0] if match else ""


def fixed_messages(conversation: Conversation, labels: Mapping[str, str]) -> list[Message]:
    """The system message and the examples. Any other turn may hold the very text that is to be labelled."""
    messages = conversation.messages
    fixed = messages[:1] if conversation.system is not None and len(messages) > 1 else []
    for question, answer in pairwise(messages[:-1]):
        if question.role == "user" and _is_answer(answer, labels):
            fixed += [question, answer]
    return fixed


def template_of(text: str) -> str:
    """The likely template of a raw prompt."""
    cue = _CUE.search(text)
    return f"{INPUT}\n{cue[0].lstrip()}" if cue else INPUT


def _is_answer(message: Message, labels: Mapping[str, str]) -> bool:
    return message.role == "assistant" and message.content.strip() in labels
