"""Questions and answers at the terminal."""

import contextlib
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from reame.cli import terminal
from reame.errors import RequestError

if TYPE_CHECKING:
    from reame.engine import Engine


def opening(system: str | None) -> list[dict[str, str]]:
    return [] if system is None else [{"role": "system", "content": system}]


class Conversation:
    def __init__(self, engine: "Engine", system: str | None, sampling: Mapping[str, Any]) -> None:
        self._engine = engine
        self._sampling = sampling
        self._opening = opening(system)
        self._turns: list[dict[str, str]] = []

    def answer(self, question: str) -> None:
        """Stream the answer to stdout. As much of it as was shown joins the history, even after Ctrl-C."""
        asked = {"role": "user", "content": question}
        shown = []
        with self._engine.stream([*self._opening, *self._turns, asked], **self._sampling) as generation:
            try:
                for text in generation:
                    shown.append(text)
                    print(text, end="", flush=True)
            finally:
                self._turns += [asked, {"role": "assistant", "content": "".join(shown)}]
                print(flush=True)
            reply = generation.result()
        if vote := reply.vote:
            terminal.note(f"CONCLAVE consensus={vote.consensus}/{vote.of}")
            if doubtful := [
                f"{name}={n}/{vote.counted}" for name, n in vote.fields.items() if n < vote.counted
            ]:
                terminal.note(f"Fields in doubt: {', '.join(doubtful)}")
        terminal.note(terminal.summary(reply))

    def chat(self) -> None:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 (importing it gives input() editing and history)

        terminal.note(
            f"Chatting with {self._engine.name}. Ctrl-C stops an answer, /clear starts anew, Ctrl-D leaves."
        )
        while (line := _read_line()) is not None:
            if line.strip() == "/clear":
                self._turns.clear()
            elif line.strip():
                try:
                    terminal.check_text(line, "That line")
                    self.answer(line)
                except KeyboardInterrupt:
                    terminal.note("(stopped)")
                except RequestError as error:
                    terminal.complain(error)
                    if error.code == "context_length_exceeded":
                        terminal.note("Type /clear to start anew.")


def _read_line() -> str | None:
    try:
        if sys.stdout.isatty():
            return input(">>> ")
        print(">>> ", end="", file=sys.stderr, flush=True)
        return input()
    except (EOFError, KeyboardInterrupt):
        terminal.note("")
        return None
