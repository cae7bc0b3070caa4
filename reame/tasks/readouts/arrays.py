"""The arrays of a read-out, and how a read-out becomes bytes: JSON and NumPy's own format, with no pickle."""

import io
import zipfile
from functools import cache
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, TypeAdapter, ValidationInfo

T = TypeVar("T")
_TREE = "tree"


def _set_aside(array: NDArray[Any], info: SerializationInfo) -> str:
    arrays: Any = info.context
    arrays[name := f"array{len(arrays)}"] = array
    return name


def _take_back(name: str, info: ValidationInfo) -> Any:
    arrays: Any = info.context
    return arrays[name]


Array = Annotated[NDArray[Any], PlainValidator(_take_back), PlainSerializer(_set_aside)]
_adapter: Any = cache(TypeAdapter)


def to_bytes(tree: object) -> bytes:
    arrays: dict[str, Any] = {}
    arrays[_TREE] = np.frombuffer(_adapter(type(tree)).dump_json(tree, context=arrays), np.uint8)
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def from_bytes(kind: type[T], data: bytes) -> T:
    """Raises ValueError if the bytes are damaged."""
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            tree: T = _adapter(kind).validate_json(arrays[_TREE].tobytes(), context=arrays)
    except (zipfile.BadZipFile, EOFError, KeyError, NotImplementedError, OSError) as error:
        raise ValueError(f"The read-out is damaged: {error}") from error
    return tree
