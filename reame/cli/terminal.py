"""The standard streams. Only an answer goes to stdout, and no text is ever read as markup."""

import io
import logging
import select
import sys
from contextlib import closing
from typing import TYPE_CHECKING

from reame.errors import RequestError

if TYPE_CHECKING:
    from reame.reply import Reply

TAG = "terminal"
"""By which `reame forget` erases what was asked here."""


def set_up() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A model may write what the locale cannot.
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="surrogateescape")  # As in arguments, for check_text to find.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("reame: %(message)s"))
    for name in ("reame", "uvicorn"):
        logging.getLogger(name).addHandler(handler)


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def complain(error: Exception) -> None:
    note(f"reame: {error}")


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def check_text(text: str | None, what: str) -> None:
    """Refuse what was typed in another encoding than the locale's. Python keeps such bytes as surrogates."""
    try:
        (text or "").encode()
    except UnicodeEncodeError as error:
        byte = ord(error.object[error.start]) & 0xFF
        raise RequestError(
            f"{what} is not {sys.getfilesystemencoding().upper()} text: character {error.start + 1} is the "
            f"byte 0x{byte:02X}. Check the encoding of the terminal or the script."
        ) from None


def read_piped(encoding: str | None) -> str:
    """Return the text that is piped or redirected to the command, if any, as `reame warm` reads a file."""
    from reame.files import limits
    from reame.files.documents import DocumentReader

    if sys.stdin is None or is_interactive():
        return ""
    # A pipe that a parent process left open looks the same as a slow one, so explain the wait.
    if sys.platform != "win32" and not select.select([sys.stdin], [], [], 2)[0]:
        note("Waiting for standard input to end. If there is none, add < /dev/null.")
    if not (data := sys.stdin.buffer.read(limits.DOCUMENT_BYTES + 1)):
        return ""
    try:
        with closing(DocumentReader(encoding, note)) as reader:
            return reader.parse(data, "standard input").text
    except RequestError as error:
        raise RequestError(f"Standard input cannot be read. {error}") from None


def print_table(titles: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    for row in (titles, *rows):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def duration(seconds: float) -> str:
    for unit, scale in (("h", 3600), ("min", 60)):
        if seconds >= scale:
            return f"{seconds / scale:.1f} {unit}"
    return f"{seconds:.1f} s"


def summary(reply: "Reply") -> str:
    """One line on speed and reuse."""
    usage, timings = reply.usage, reply.timings
    line = f"prompt: {usage.prompt_tokens} tokens, {usage.cached_tokens} cached, {timings.prompt_ms:.0f} ms"
    if found := reply.classification:
        return f"{line} | confidence: {found.confidence:.2f}, runner-up: {found.runner_up}"
    line += f" | answer: {usage.completion_tokens} tokens"
    if timings.replayed:
        line += ", replayed"
    elif timings.predicted_ms > 0:
        line += f", {1000 * timings.predicted_n / timings.predicted_ms:.1f} tokens/s"
    if timings.draft_n:
        line += f", {timings.draft_n_accepted} of {timings.draft_n} drafted tokens accepted"
    if reply.finish_reason == "length":
        line += " | cut short by the token limit"
    return line
