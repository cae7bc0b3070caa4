"""The standard streams. Only an answer goes to stdout, and no text is ever read as markup."""

import codecs
import io
import logging
import select
import sys

from reame.errors import RequestError
from reame.reply import Reply


def set_up() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A model may write what the locale cannot.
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


def read_piped() -> str:
    """Return the text that is piped or redirected to the command, if there is any."""
    if sys.stdin is None or is_interactive():
        return ""
    # A pipe that a parent process left open looks the same as a slow one, so explain the wait.
    if sys.platform != "win32" and not select.select([sys.stdin], [], [], 2)[0]:
        note("Waiting for standard input to end. If there is none, add < /dev/null.")
    data = sys.stdin.buffer.read()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise RequestError(f"Standard input is not UTF-8 text: see byte {error.start}.") from error


def summary(reply: Reply) -> str:
    """One line on speed and reuse."""
    usage, timings = reply.usage, reply.timings
    line = f"prompt: {usage.prompt_tokens} tokens, {usage.cached_tokens} cached, {timings.prompt_ms:.0f} ms"
    line += f" | answer: {usage.completion_tokens} tokens"
    if timings.predicted_ms > 0:
        line += f", {1000 * timings.predicted_n / timings.predicted_ms:.1f} tokens/s"
    if timings.draft_n:
        line += f", {timings.draft_n_accepted} of {timings.draft_n} drafted tokens accepted"
    if reply.finish_reason == "length":
        line += " | cut short by the token limit"
    return line
