"""The ids of a response's items, by which a later request may refer to them."""

import re

from reame.errors import RequestError
from reame.protocol.response_request import Item
from reame.protocol.wire import parse_fields
from reame.sessions.sessions import Sessions

_ID = re.compile(r"(?P<kind>msg|rs|fc)_(?P<response>[0-9a-f]{32})_(?P<number>[0-9]{1,4})")
_MOST_CHARACTERS = 8 << 20  # As much as a body could have held.


def item_id(kind: str, response_id: str, number: int) -> str:
    """`number` counts the response's items of that kind."""
    return f"{kind}_{response_id.removeprefix('resp_')}_{number}"


class StoredItems:
    """For one request."""

    def __init__(self, sessions: Sessions, tenant: str) -> None:
        self._sessions = sessions
        self._tenant = tenant
        self._characters = 0

    def look_up(self, reference: str) -> Item:
        try:
            fields = self._fields(reference)
        except (RequestError, IndexError):
            message = f"There is no item {reference[:64]!r}. Its response was not stored, or is no longer."
            raise RequestError(message, "input", "item_not_found") from None
        self._characters += sum(map(len, fields.values()))
        if self._characters > _MOST_CHARACTERS:
            raise RequestError(
                "The items that the input refers to are too long.", "input", "context_length_exceeded"
            )
        return parse_fields(fields, Item)

    def _fields(self, reference: str) -> dict[str, str]:
        if not (parts := _ID.fullmatch(reference)):
            raise IndexError
        answer = self._sessions.history(f"sess_{parts['response']}", self._tenant)[-1]
        if parts["kind"] == "fc":
            call = answer.tool_calls[int(parts["number"])]
            return {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }
        return (
            {"type": "reasoning"}
            if parts["kind"] == "rs"
            else {"role": "assistant", "content": answer.content}
        )
