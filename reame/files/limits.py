"""What a file may hold. Each limit lies above real use, and turns a wait without end into an error."""

from reame.errors import RequestError

MIB = 1 << 20

TEXT_BYTES = 8 * MIB
"""Of a document's text, or of a table's row. It is more than any context holds."""
DOCUMENT_BYTES = 256 * MIB
"""Of a document's file. It stops a model that lies among the documents from being read whole."""
PAGES = 2000
PIXELS = 120_000_000
"""Of one picture. A3 at 600 dpi has 70 million."""
UNPACKED_DOCUMENT_BYTES = 256 * MIB
UNPACKED_WORKBOOK_BYTES = 4096 * MIB
"""A million rows of fifty columns come to about half of it."""
ATTACHMENT_DEPTH = 10
MEMORY_BYTES = 2048 * MIB
"""Of the process that parses a file."""
STEP_SECONDS = 120
"""Of that process's CPU time, for one page or one batch of rows."""


class OverLimit(RequestError):
    """The file may be sound, but is not read."""


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise OverLimit(f"{what} is over the limit of {limit // MIB:,} MiB.")


def check_pages(count: int) -> None:
    if count > PAGES:
        raise OverLimit(f"It has more pages than the limit of {PAGES:,}.")


def check_pixels(width: int, height: int) -> None:
    if width * height > PIXELS:
        raise OverLimit(f"A picture of {width:,} by {height:,} pixels is over the limit of {PIXELS:,}.")
