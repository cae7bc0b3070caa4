"""Takes an answer apart, as it comes, into reasoning, content and tool calls."""

import secrets

from reame._native import Progress
from reame.reply import Piece
from reame.request import tools
from reame.request.messages import ToolCall
from reame.request.prompts import Encoded

# An answer is read again only when it has grown by this share, so that the time stays linear in its length.
_GROWTH = 1 / 128


class AnswerReader:
    """Reads the whole answer again as it grows, and gives what that adds to each part."""

    def __init__(self, prompt: Encoded, *, several_calls: bool) -> None:
        self._most_calls = None if several_calls else 1  # Not every template's grammar sees to it.
        self._chat = prompt.chat
        self._plain_tools = prompt.plain_tools
        self._raw = ""
        self._read_until = 0
        self._given = Piece()

    def read(self, text: str, *, ended: bool, complete: bool) -> Piece:
        """An answer that has `ended` without being `complete` was cut short."""
        if not self._chat and not self._plain_tools:
            return Piece(text)
        self._raw += text
        if not ended and len(self._raw) < int(self._read_until * (1 + _GROWTH)):
            return Piece()
        self._read_until = len(self._raw)
        content, reasoning, calls = self._parts(ended, complete)
        if not ended:  # Space before a marker is not content, and the marker may yet come.
            content, reasoning = content.rstrip(), reasoning.rstrip()
            calls = [call for call in calls if call.arguments]
        given = self._given
        new_calls = []
        for index, call in enumerate(calls):
            if index >= len(given.tool_calls):
                new_calls.append(call._replace(id=call.id or _new_id()))
            elif more := _beyond((known := given.tool_calls[index]).arguments, call.arguments):
                new_calls.append(known._replace(arguments=more))
        piece = Piece(
            _beyond(given.text, content),
            reasoning=_beyond(given.reasoning, reasoning),
            tool_calls=tuple(new_calls),
        )
        self._given = Piece.join([given, piece])
        return piece

    def _parts(self, ended: bool, complete: bool) -> tuple[str, str, list[ToolCall]]:
        progress = Progress.complete if complete else Progress.cut_short if ended else Progress.growing
        content, reasoning, found = (
            self._chat.read(self._raw, progress) if self._chat else (self._raw, "", [])
        )
        if reasoning:  # The line breaks around a thought belong to its markers.
            content, reasoning = content.lstrip("\n"), reasoning.lstrip()
        calls = [ToolCall(*call) for call in found if call[1]][: self._most_calls]
        if self._plain_tools:
            content, calls = tools.read_call(content, self._plain_tools, ended=ended)
        if complete:
            calls = [call._replace(arguments=call.arguments or "{}") for call in calls]
        return content.rstrip() if calls else content, reasoning.rstrip(), calls


def _new_id() -> str:
    return secrets.token_hex(5)[:9]  # Mistral's templates take nine letters or digits, and nothing else.


def _beyond(given: str, whole: str) -> str:
    return whole[len(given) :] if whole.startswith(given) else ""
