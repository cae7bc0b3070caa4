"""One block of KV as a file."""

import struct
from functools import partial
from pathlib import Path

import zstandard

from reame._native import Blob

_MAGIC = b"REAME-KV"
_VERSION = 1
_HEADER = struct.Struct("<8sI32sQ")  # Magic, version, key, size once decompressed.

# KV has no repeats to find; all the gain is in entropy coding. These leave the search almost idle.
_parameters = partial(
    zstandard.ZstdCompressionParameters,
    strategy=zstandard.STRATEGY_FAST,
    window_log=17,
    hash_log=6,
    min_match=7,
    write_checksum=True,
)
_COMPRESSING = _parameters()
_COPYING = _parameters(target_length=zstandard.TARGETLENGTH_MAX)  # Any length turns the entropy coding off.


def encode(key: bytes, data: Blob, *, compress: bool = True) -> bytes:
    compressor = zstandard.ZstdCompressor(compression_params=_COMPRESSING if compress else _COPYING)
    frame = compressor.compress(data.to_planes())
    return _HEADER.pack(_MAGIC, _VERSION, key, len(data)) + frame


def decode(key: bytes, content: bytes | memoryview) -> Blob | None:
    """None unless `content` is whole, and is the block that `key` names."""
    frame = memoryview(content)[_HEADER.size :]
    try:
        if _HEADER.unpack_from(content) != (_MAGIC, _VERSION, key, zstandard.frame_content_size(frame)):
            return None
        return Blob.from_planes(zstandard.ZstdDecompressor().decompress(frame))
    except (struct.error, zstandard.ZstdError):
        return None


def read(path: Path, key: bytes) -> Blob | None:
    try:
        return decode(key, path.read_bytes())
    except OSError:
        return None
