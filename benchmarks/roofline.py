"""Compares each kernel with what the machine can do at all: read its memory, and multiply.

python -m benchmarks.roofline
"""

import argparse
import itertools
import os
import subprocess
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gguf import GGMLQuantizationType as Type

from benchmarks import report
from benchmarks.passes import positive
from benchmarks.shapes import random_tensor
from reame import _native, _testing

FORMATS = (Type.Q8_0, Type.Q4_0, Type.Q5_0, Type.Q4_K, Type.Q5_K, Type.Q6_K, Type.TQ2_0, Type.F16)
COLUMNS = 2048
ROWS = 2048
WIDTHS = (1, 8, 16, 256)
# Weights and KV of this size cannot stay in a cache between runs, as a model's cannot between passes.
STREAMED_BYTES = 1 << 29
HEAD_SIZE = 64
CONTEXT = 1024
RUNS = 5
OWN = _testing.Kernels.OWN


class Peak(NamedTuple):
    """In a second."""

    bytes_read: float
    byte_products: float
    float_products: float


class Cost(NamedTuple):
    """Of one run of a kernel."""

    seconds: float
    bytes_read: int
    """From memory. Zero when they are few enough to stay in a cache."""
    byte_products: int = 0
    float_products: int = 0

    def shares(self, peak: Peak) -> str:
        multiplying = self.byte_products / peak.byte_products + self.float_products / peak.float_products
        reading = f"{self.bytes_read / peak.bytes_read / self.seconds:.0%}" if self.bytes_read else "-"
        return f"{reading} / {multiplying / self.seconds:.0%}"


def build_peak(program: Path) -> None:
    source = Path(__file__).with_name("peak.cpp")
    flags = ["-std=c++20", "-O2", "-march=native", "-pthread", f"-I{source.parents[1] / 'csrc'}"]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", program], check=True)


def floats(*shape: int) -> tuple[str, tuple[int, ...], bytes]:
    return "f32", shape, np.random.default_rng(0).standard_normal(shape, np.float32).tobytes()


def matmul(kind: Type, width: int, threads: int) -> Cost:
    matrix = random_tensor(np.random.default_rng(0), kind, (ROWS, COLUMNS)).tobytes()
    # A wide pass has time to fetch its weights, and its results must stay small.
    is_streamed = width <= 16
    copies = STREAMED_BYTES // len(matrix) if is_streamed else 2
    weights = (kind.name.lower().replace("_k", "_K"), (copies * ROWS, COLUMNS), matrix * copies)
    seconds = _testing.time_matmul(weights, floats(width, COLUMNS), kernels=OWN, threads=threads, runs=RUNS)
    products = {"float_products" if kind is Type.F16 else "byte_products": copies * ROWS * COLUMNS * width}
    return Cost(seconds, copies * len(matrix) if is_streamed else 0, **products)


def attention(kv_heads: int, group: int, width: int, threads: int) -> Cost:
    cells = STREAMED_BYTES // (4 * kv_heads * HEAD_SIZE) if width == 1 else CONTEXT
    shape = (CONTEXT, kv_heads, HEAD_SIZE)
    some = random_tensor(np.random.default_rng(0), Type.F16, shape).tobytes()
    copies = cells // CONTEXT
    cache = ("f16", (copies * CONTEXT, *shape[1:]), some * copies)
    seconds = _testing.time_attention(
        queries=floats(1, width, kv_heads * group, HEAD_SIZE),
        keys=cache,
        values=cache,
        positions=range(copies * CONTEXT),
        scale=HEAD_SIZE**-0.5,
        kernels=OWN,
        threads=threads,
        runs=RUNS if width == 1 else 5 * RUNS,
    )
    return Cost(seconds, 2 * len(cache[2]) if width == 1 else 0, float_products=len(cache[2]) * group * width)


KERNELS = {kind.name: partial(matmul, kind) for kind in FORMATS} | {
    "Attention, 15 heads on 5": partial(attention, 5, 3),
    "Attention, 32 heads on 32": partial(attention, 32, 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.roofline", description=__doc__.splitlines()[0]
    )
    parser.add_argument("--threads", type=positive, default=2)
    parser.add_argument("--rounds", type=positive, default=3, help="every figure is the best of these")
    options = parser.parse_args()
    if _native.instruction_set() is None:
        parser.error("Reame has no kernels for this CPU")

    peaks, costs = [], defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        build_peak(program := Path(folder, "peak"))
        for _ in range(options.rounds):
            peaks.append([float(x) for x in subprocess.check_output([program, str(options.threads)]).split()])
            for name, width in itertools.product(KERNELS, WIDTHS):
                costs[name, width].append(KERNELS[name](width, options.threads))

    peak = Peak(*np.max(peaks, axis=0))
    print(
        f"{_native.instruction_set()}, {options.threads} threads. In a second: "
        f"{peak.bytes_read / 1e9:.1f} GB read, {peak.byte_products / 1e9:.0f} G products of bytes, "
        f"{peak.float_products / 1e9:.0f} G of floats.\n\n"
        "Share of the memory's bandwidth / of the multipliers' rate, by tokens in the pass.\n"
    )
    rows = [[name, *(min(costs[name, width]).shares(peak) for width in WIDTHS)] for name in KERNELS]
    print(report.table([["Kernel", *map(str, WIDTHS)], *rows]))


if __name__ == "__main__":
    main()
