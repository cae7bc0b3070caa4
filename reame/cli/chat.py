"""A conversation at the keyboard: line editing, and the commands that start with a slash."""

import os
import re
import sys
from contextlib import closing, suppress
from pathlib import Path

from reame.cli import terminal, transcript
from reame.cli.dialogue import Dialogue
from reame.errors import ReameError, RequestError, StorageError

# One word of letters, so that a question may start with a path.
_COMMAND = re.compile(r"/([a-z?]+)(?:\s+(.*))?", re.IGNORECASE)
_USUAL_FILE = "chat.json"
_HELP = f"""\
/read FILE    put a document before the next question
/clear        start anew
/save [FILE]  write this chat to FILE ({_USUAL_FILE}, or the last one used)
/load [FILE]  go on from a saved chat
/exit         leave, as Ctrl-D does
Ctrl-C stops an answer. The arrow keys edit the line, and bring back earlier ones."""


class Chat:
    def __init__(self, conversation: Dialogue, encoding: str | None = None) -> None:
        self._encoding = encoding
        self._documents: list[str] = []
        """Those that wait for a question."""
        self._conversation = conversation
        self._file: Path | None = None
        """Where this chat was saved or came from. No other file is ever overwritten."""

    def run(self, name: str) -> None:
        with suppress(ImportError):
            import readline  # Importing it gives input() editing and history.

            readline.parse_and_bind("set enable-bracketed-paste on")  # Pasted lines make one question.
        terminal.note(
            f"Chatting with {name}. Ctrl-C stops an answer, /help lists the commands, Ctrl-D leaves."
        )
        while True:
            try:
                self._take(_read_line())
            except EOFError:
                return
            except KeyboardInterrupt:
                terminal.note("(stopped)")
            except ReameError as error:
                terminal.complain(error)
                if isinstance(error, RequestError) and error.code == "context_length_exceeded":
                    terminal.note("Type /clear to start anew.")

    def _take(self, line: str) -> None:
        terminal.check_text(line, "That line")
        if command := _COMMAND.fullmatch(line.strip()):
            self._obey(command[1].lower(), (command[2] or "").strip("'\""))
        elif line.strip():
            documents, self._documents = self._documents, []
            self._conversation.answer(line, "\n\n".join(documents))

    def _obey(self, command: str, argument: str) -> None:
        match command:
            case "read":
                self._read(argument)
            case "clear":
                self._conversation.clear()
                self._documents.clear()
                self._file = None
            case "save":
                self._save(self._path(argument))
            case "load":
                self._load(self._path(argument))
            case "exit" | "quit" | "bye":
                raise EOFError
            case "help" | "?":
                terminal.note(_HELP)
            case _:
                terminal.note(f"There is no command /{command}.\n{_HELP}")

    def _path(self, name: str) -> Path:
        return Path(os.path.expanduser(name or self._file or _USUAL_FILE)).absolute()  # noqa: PTH111 (never raises)

    def _read(self, name: str) -> None:
        from reame.files.documents import DocumentReader

        if not name:
            raise RequestError("Name a file, as in '/read letter.pdf'.")
        try:
            with closing(DocumentReader(self._encoding, terminal.note)) as reader:
                text = reader.read(self._path(name)).text.rstrip("\n")
        except RequestError as error:
            raise RequestError(f"{name} cannot be read. {error}") from None
        self._documents.append(text)
        terminal.note(f"Read {len(text):,} characters, which go before your next question.")

    def _save(self, path: Path) -> None:
        if path != self._file and os.path.lexists(path):
            raise StorageError(f"{path} exists, and holds something else. Name another file.")
        transcript.save(path, self._conversation.messages)
        self._file = path
        terminal.note(f"Saved {len(self._conversation.messages)} messages to {path}.")

    def _load(self, path: Path) -> None:
        self._conversation.messages = transcript.load(path)
        self._file = path
        terminal.note(f"Loaded {len(self._conversation.messages)} messages from {path}.")


def _read_line() -> str:
    try:
        if sys.stdout.isatty():
            return input(">>> ")
        print(">>> ", end="", file=sys.stderr, flush=True)
        return input()
    except (EOFError, KeyboardInterrupt):
        terminal.note("")
        raise
