"""Reads safetensors files a few rows at a time. (The `safetensors` package cannot give numpy bfloat16.)"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reame.errors import ModelError

Floats = NDArray[np.float32]

_STORAGE: dict[str, np.dtype[np.generic]] = {
    "F32": np.dtype("<f4"),
    "F16": np.dtype("<f2"),
    "BF16": np.dtype("<u2"),
}
_MAX_HEADER_BYTES = 100_000_000  # The format's own limit.


@dataclass(frozen=True)
class StoredTensor:
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def read(self, rows: int) -> Iterator[Floats]:
        """Yields the tensor in slices of at most `rows` along its first axis."""
        storage = _STORAGE[self.dtype]
        height, *rest = self.shape
        with self.path.open("rb") as file:
            file.seek(self.offset)
            for start in range(0, height, rows):
                shape = (min(rows, height - start), *rest)
                values = np.frombuffer(file.read(math.prod(shape) * storage.itemsize), storage)
                if self.dtype == "BF16":  # The upper half of a float32.
                    values = (values.astype(np.uint32) << 16).view(np.float32)
                yield values.astype(np.float32, copy=False).reshape(shape)


def index_tensors(shards: dict[str, Path]) -> dict[str, StoredTensor]:
    """Where each tensor of a checkpoint's shards lies. Reads only their headers."""
    tensors: dict[str, StoredTensor] = {}
    for name, path in shards.items():
        try:
            tensors.update(_read_header(path))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{name} is not a whole safetensors file") from error
    return tensors


def _read_header(path: Path) -> Iterator[tuple[str, StoredTensor]]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > _MAX_HEADER_BYTES:
            raise ValueError("oversize header")
        header = json.loads(file.read(length))
    header.pop("__metadata__", None)
    data_start = 8 + length
    data_size = path.stat().st_size - data_start
    for name, entry in header.items():
        dtype, shape, (begin, end) = entry["dtype"], tuple(entry["shape"]), entry["data_offsets"]
        if name.endswith(".position_ids"):  # 0, 1, 2 and so on, which older BERT checkpoints store.
            continue
        if dtype not in _STORAGE:
            raise ModelError(f"the tensor {name} is {dtype}, and only BF16, F16 and F32 are supported")
        if not 0 <= begin <= end <= data_size or end - begin != math.prod(shape) * _STORAGE[dtype].itemsize:
            raise ValueError(f"{name} lies outside the file")
        yield name, StoredTensor(path, data_start + begin, dtype, shape)
