"""Puts the answer key on every reply to a POST, so that a client notices when it changes in mid-job."""

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reame.protocol.answer_key import HEADER


class KeyedAnswers:
    def __init__(self, app: ASGIApp, answer_key: str) -> None:
        self._app = app
        self._answer_key = answer_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_key(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[HEADER] = self._answer_key
            await send(message)

        await self._app(scope, receive, send_with_key if scope.get("method") == "POST" else send)
