"""Writes a model of random weights in the shape of a real one, to time passes without its download.

python -m benchmarks.shapes olmoe olmoe.gguf
"""

import argparse
import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

Tensor = tuple[str, Type, tuple[int, ...]]

# Where a block keeps its scales, and scales under which random bytes are small weights around zero.
SCALES = {
    Type.Q4_0: (slice(0, 2), [1e-3]),
    Type.Q4_1: (slice(0, 4), [1e-3, -75e-4]),
    Type.Q5_1: (slice(0, 4), [5e-4, -775e-5]),
    Type.IQ4_NL: (slice(0, 2), [6e-5]),
    Type.IQ4_XS: (slice(0, 2), [4e-6]),
    Type.Q3_K: (slice(108, 110), [1e-4]),
    Type.Q5_0: (slice(0, 2), [5e-4]),
    Type.Q8_0: (slice(0, 2), [6e-5]),
    Type.Q4_K: (slice(0, 4), [2e-5, 15e-5]),
    Type.Q5_K: (slice(0, 4), [1e-5, 15e-5]),
    Type.Q6_K: (slice(208, 210), [5e-6]),
    Type.TQ2_0: (slice(64, 66), [5e-3]),
}


@dataclass(frozen=True, kw_only=True)
class Shape:
    architecture: str
    layers: int
    width: int
    hidden: int
    heads: int
    vocabulary: int
    weights: Type
    finer_weights: Type
    """Of the values and the down projection, in every second layer."""
    experts: int = 0
    experts_used: int = 0

    def tensors(self) -> Iterator[Tensor]:
        square = (self.width, self.width)
        suffix, stack = ("_exps", (self.experts,)) if self.experts else ("", ())
        yield "token_embd", Type.F16, (self.vocabulary, self.width)
        yield "output_norm", Type.F32, (self.width,)
        yield "output", Type.Q6_K, (self.vocabulary, self.width)
        for layer in range(self.layers):
            block, finer = f"blk.{layer}.", self.finer_weights if layer % 2 else self.weights
            for norm in ("attn_norm", "ffn_norm", *(("attn_q_norm", "attn_k_norm") if self.experts else ())):
                yield block + norm, Type.F32, (self.width,)
            for name in ("attn_q", "attn_k", "attn_output"):
                yield block + name, self.weights, square
            yield block + "attn_v", finer, square
            for name in ("ffn_gate", "ffn_up"):
                yield block + name + suffix, self.weights, (*stack, self.hidden, self.width)
            yield block + "ffn_down" + suffix, finer, (*stack, self.width, self.hidden)
            if self.experts:
                yield block + "ffn_gate_inp", Type.F32, (self.experts, self.width)


SHAPES = {
    # OLMoE-1B-7B in Q4_K_M
    "olmoe": Shape(
        architecture="olmoe",
        layers=16,
        width=2048,
        hidden=1024,
        heads=16,
        vocabulary=50304,
        weights=Type.Q4_K,
        finer_weights=Type.Q6_K,
        experts=64,
        experts_used=8,
    ),
    # A ternary model of about 4 billion weights
    "ternary": Shape(
        architecture="llama",
        layers=30,
        width=3072,
        hidden=9216,
        heads=24,
        vocabulary=50688,
        weights=Type.TQ2_0,
        finer_weights=Type.TQ2_0,
    ),
}


def random_tensor(rng: np.random.Generator, kind: Type, shape: tuple[int, ...]) -> NDArray[np.generic]:
    if len(shape) == 1:
        return np.ones(shape, np.float32)
    if kind in (Type.BF16, Type.MXFP4):
        return gguf.quantize(random_tensor(rng, Type.F32, shape), kind)
    if kind not in SCALES:
        # Embeddings outweigh what the layers add, so tokens stay apart and spread over all the experts.
        values = rng.standard_normal(shape, np.float32)
        return values.astype(np.float16) if kind is Type.F16 else values / np.float32(math.sqrt(shape[-1]))
    columns, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(0, 256, (math.prod(shape) // columns, size), dtype=np.uint8)
    if kind is Type.TQ2_0:
        blocks &= ~(blocks >> 1 & 0x55)  # A pair of bits is 0, 1 or 2.
    place, scales = SCALES[kind]
    blocks[:, place] = np.array(scales, np.float16).view(np.uint8)
    return blocks


def write(shape: Shape, path: Path) -> None:
    with closing(gguf.GGUFWriter(path, shape.architecture)) as writer:
        writer.add_context_length(4096)
        writer.add_block_count(shape.layers)
        writer.add_embedding_length(shape.width)
        writer.add_feed_forward_length(shape.hidden)
        writer.add_head_count(shape.heads)
        writer.add_layer_norm_rms_eps(1e-5)
        if shape.experts:
            writer.add_expert_count(shape.experts)
            writer.add_expert_used_count(shape.experts_used)
        special = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
        writer.add_tokenizer_model("llama")
        writer.add_token_list([*special, *(f"▁{n}" for n in range(shape.vocabulary - len(special)))])

        for name, kind, dimensions in shape.tensors():
            size = math.prod(gguf.quant_shape_to_byte_shape(dimensions, kind))
            writer.add_tensor_info(f"{name}.weight", dimensions, np.dtype(np.float32), size, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        rng = np.random.default_rng(0)
        for _, kind, dimensions in shape.tensors():
            writer.write_tensor_data(random_tensor(rng, kind, dimensions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("file", type=Path)
    options = parser.parse_args()
    write(SHAPES[options.shape], options.file)


if __name__ == "__main__":
    main()
