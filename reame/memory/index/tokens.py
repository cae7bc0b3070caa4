"""Token ids as they are stored: 4 little-endian bytes each."""

import struct
from collections.abc import Sequence

SIZE = 4


def pack(tokens: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(tokens)}i", *tokens)


def unpack(data: object) -> list[int]:
    """A damaged value gives other tokens or none, but never an error."""
    return list(struct.unpack_from(f"<{len(data) // SIZE}i", data)) if isinstance(data, bytes) else []
