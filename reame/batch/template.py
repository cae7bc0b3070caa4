"""A prompt with `{column}` in it."""

import re
from collections.abc import Mapping

from reame.errors import ConfigError

# Braces around quotes are left alone, so that a prompt can show JSON. `{{name}}` is the text `{name}`.
_PLACE = re.compile(r'\{(\{[^{}"\n]+\})\}|\{([^{}"\n]*[^{}"\s][^{}"\n]*)\}')
# Text between two columns that is no longer than this only names the second, and has to stay with it.
_CAPTION_CHARACTERS = 30


class Template:
    def __init__(self, text: str) -> None:
        self.text = text
        self._places = [place for place in _PLACE.finditer(text) if place[2]]
        self.columns = list(dict.fromkeys(place[2].strip() for place in self._places))
        if not self.columns:
            raise ConfigError(
                'The prompt names no column. Put one in single braces: --prompt "Tag: {title}".'
            )

    def fill(self, values: Mapping[str, str]) -> str:
        """Braces in the values stay text."""
        return _PLACE.sub(lambda place: place[1] or values[place[2].strip()], self.text)

    def cached_order(self) -> tuple[str, int]:
        """The prompt with its instructions ahead of every column, and how many characters have moved."""
        moved, kept = [], self.text[: self._places[0].start()]
        ends = [*(place.start() for place in self._places[1:]), None]
        for place, end in zip(self._places, ends, strict=True):
            closing, words, caption = _split(self.text[place.end() : end], is_last=end is None)
            kept += place[0] + closing + caption
            moved += [words] if words else []
        return "\n".join([*moved, kept.rstrip()]), sum(map(len, moved))


def _split(text: str, *, is_last: bool) -> tuple[str, str, str]:
    """What closes the column before, what could stand anywhere, and what opens the next column."""
    if not re.search(r"\w", text) or (not is_last and len(text) <= _CAPTION_CHARACTERS):
        return text, "", ""
    closing = re.split(r"[\s\w]", text, maxsplit=1)[0]
    words = text[len(closing) :]
    if is_last:
        return closing, words.strip(), ""
    before, _, caption = words.rpartition("\n")
    if len(caption) > _CAPTION_CHARACTERS:
        before, caption = words, ""
    return closing, before.strip(), f"\n{caption}"
