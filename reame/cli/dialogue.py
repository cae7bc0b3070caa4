"""Questions and answers at the terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from reame.cli import terminal
from reame.errors import RequestError
from reame.files.passages import LEAST_CHARACTERS, described, most_relevant

if TYPE_CHECKING:
    from reame.engine import Engine


def opening(system: str | None) -> list[dict[str, str]]:
    return [] if system is None else [{"role": "system", "content": system}]


class Dialogue:
    def __init__(self, engine: "Engine", system: str | None, sampling: Mapping[str, Any]) -> None:
        self._engine = engine
        self._sampling = sampling
        self.messages = opening(system)

    def answer(self, question: str, document: str = "") -> None:
        """The document comes first, so that another question about it finds it in the cache."""
        from reame.request.overflow import Overflow

        shown = document
        while True:
            content = "\n\n".join(filter(None, [shown, question]))
            try:
                return self._stream(content)
            except RequestError as error:
                if not (overflow := Overflow.read(str(error))) or not question:
                    raise
                size = len(content) + sum(len(message["content"]) for message in self.messages)
                room = len(shown) - overflow.excess(size, self._sampling.get("max_tokens"))
                if room < LEAST_CHARACTERS:
                    raise
                shown = most_relevant(document, question, room)
                terminal.note(f"{error}\nAnswering from {described(shown, document)}.")

    def _stream(self, content: str) -> None:
        """To stdout. As much of the answer as was shown joins the history, even after Ctrl-C."""
        asked = {"role": "user", "content": content}
        shown = []
        with self._engine.stream([*self.messages, asked], **self._sampling) as generation:
            try:
                for text in generation:
                    shown.append(text)
                    print(text, end="", flush=True)
            finally:
                self.messages += [asked, {"role": "assistant", "content": "".join(shown)}]
                print(flush=True)
            reply = generation.result()
        if vote := reply.vote:
            terminal.note(f"CONCLAVE consensus={vote.consensus}/{vote.of}")
            if doubtful := [
                f"{name}={n}/{vote.counted}" for name, n in vote.fields.items() if n < vote.counted
            ]:
                terminal.note(f"Fields in doubt: {', '.join(doubtful)}")
        if reply.confidences:
            rated = [f"{path}={chance:.2f}" for path, chance in reply.confidences.items() if "[" not in path]
            terminal.note(f"Confidence: {', '.join(rated)}")
        if reply.confidences or reply.classification:
            terminal.note(
                "The confidence is unchecked. To check it, give right answers to 'reame batch --expect'; "
                "to teach them, use --learn."
            )
        terminal.note(terminal.summary(reply))

    def clear(self) -> None:
        """The system message stays."""
        self.messages = [each for each in self.messages[:1] if each["role"] == "system"]
