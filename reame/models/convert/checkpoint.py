"""Writes a transformers checkpoint as an F16 GGUF."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import gguf
import numpy as np

from reame.errors import ModelError
from reame.models.convert.architecture import Architecture, Weight
from reame.models.convert.bert import read_bert
from reame.models.convert.gemma import Gemma3
from reame.models.convert.granite import Granite, GraniteMoe
from reame.models.convert.llama import Llama
from reame.models.convert.qwen import Qwen2, Qwen3, Qwen3Moe
from reame.models.convert.safetensors import Floats, StoredTensor, index_tensors
from reame.models.convert.settings import Json, interpreting, read_json

_READERS: dict[str, Callable[[Path, Json], Architecture]] = {
    "LlamaForCausalLM": Llama,
    "Qwen2ForCausalLM": Qwen2,
    "Qwen3ForCausalLM": Qwen3,
    "Qwen3MoeForCausalLM": Qwen3Moe,
    "Gemma3ForCausalLM": Gemma3,
    "Gemma3ForConditionalGeneration": Gemma3,
    "GraniteForCausalLM": Granite,
    "GraniteMoeForCausalLM": GraniteMoe,
    "BertModel": read_bert,
}
_SLICE_VALUES = 1 << 20  # Held in memory at a time, however large the tensor.
# Some checkpoints store what follows from the rest, and BERT's keep a layer that only its pre-training used.
_REDUNDANT = ("lm_head.weight", ".rotary_emb.inv_freq", "pooler.dense.weight", "pooler.dense.bias")
# The parts of a multimodal checkpoint. Versions of transformers nest them differently.
_VISION = re.compile(r"(?:model\.)?(?:vision_tower|multi_modal_projector)\.")
_LANGUAGE = re.compile(r"(?<!\w)language_model\.")


class Checkpoint:
    """Opening one reads only the small files, so a model is refused before its weights are downloaded."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._architecture = _read_architecture(folder)
        self._weights = list(self._architecture.weights())

    @property
    def shards(self) -> list[str]:
        """The files that hold the weights."""
        index = read_json(self._folder / "model.safetensors.index.json")
        with interpreting("model.safetensors.index.json"):
            return sorted(set(index["weight_map"].values())) if index else ["model.safetensors"]

    @property
    def parameters(self) -> int:
        return sum(math.prod(weight.shape) for weight in self._weights)

    def write_gguf(
        self, shards: dict[str, Path], target: Path, name: str, advance: Callable[[int], None]
    ) -> None:
        """`shards` says where each one lies. `advance` is told of each batch of parameters written."""
        tensors = index_tensors(shards).items()
        stored = {_LANGUAGE.sub("", key): tensor for key, tensor in tensors if not _VISION.match(key)}
        self._check(stored)
        self._write_header(target, name)
        # GGUFWriter takes only whole tensors, and an embedding can run to gigabytes.
        with target.open("ab") as file:
            for values in self._architecture.constants().values():
                _align(file)
                file.write(values.tobytes())
            for weight in self._weights:
                _align(file)
                for source in weight.sources:
                    for values in _slices(weight, stored[source]):
                        file.write(_encode(source, values, _storage(weight)))
                        advance(values.size)
            _align(file)

    def _check(self, stored: dict[str, StoredTensor]) -> None:
        needed = {name: shape for weight in self._weights for name, shape in weight.sources.items()}
        for name, shape in needed.items():
            if name not in stored:
                raise ModelError(f"the tensor {name} is missing")
            if stored[name].shape != shape:
                raise ModelError(f"{name} has shape {stored[name].shape}, but config.json implies {shape}")
        for name in sorted(stored.keys() - needed.keys()):
            if not name.endswith(_REDUNDANT):
                raise ModelError(f"the tensor {name} has no place in a {self._architecture.family} model")

    def _write_header(self, target: Path, name: str) -> None:
        with closing(gguf.GGUFWriter(target, self._architecture.family)) as writer:
            writer.add_name(name)
            writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
            self._architecture.describe(writer)
            for constant, values in self._architecture.constants().items():
                writer.add_tensor_info(constant, values.shape, values.dtype, values.nbytes)
            for weight in self._weights:
                dtype = _storage(weight)
                size = math.prod(weight.shape) * dtype.itemsize
                writer.add_tensor_info(weight.target, weight.shape, dtype, size)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()


def _read_architecture(folder: Path) -> Architecture:
    config = read_json(folder / "config.json")
    with interpreting("config.json"):
        if (name := (config.get("architectures") or ["unnamed"])[0]) not in _READERS:
            raise ModelError(
                f"its architecture is {name}, and only {', '.join(_READERS)} are supported; "
                "use a repository that has this model as GGUF"
            )
        if config.get("quantization_config"):
            raise ModelError("its weights are already quantised; use the original repository")
        return _READERS[name](folder, config)


def _slices(weight: Weight, tensor: StoredTensor) -> Iterator[Floats]:
    for values in tensor.read(weight.interleaved or math.ceil(_SLICE_VALUES / math.prod(tensor.shape[1:]))):
        if weight.interleaved:
            yield np.stack(np.split(values, 2), axis=1).reshape(values.shape)
        elif weight.half is not None:
            yield np.split(values, 2, axis=1)[weight.half]
        else:
            yield weight.adjust(values) if weight.adjust else values


def _storage(weight: Weight) -> np.dtype[np.floating]:
    """ggml wants norms and biases in full precision."""
    return np.dtype("<f2" if len(weight.shape) > 1 and not weight.exact else "<f4")


def _encode(name: str, values: Floats, dtype: np.dtype[np.floating]) -> bytes:
    if not np.abs(values).max() <= np.finfo(dtype).max:  # NaN fails this too.
        raise ModelError(f"the tensor {name} has values that {dtype.name} cannot hold")
    return values.astype(dtype).tobytes()


def _align(file: BinaryIO) -> None:
    file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))
