"""Times passes over a small model in each weight format, on our kernels and on stock llama.cpp, in turns.

python -m benchmarks.weight_formats [FORMAT ...]
"""

import argparse
import tempfile
import time
from pathlib import Path

from gguf import GGMLQuantizationType as Type

from benchmarks import report, shapes
from benchmarks.gates.models import entries, load, write_model
from reame import _native

FORMATS = [kind.name for kind in (*shapes.SCALES, Type.MXFP4, Type.F16, Type.BF16)]
WIDTHS = (1, 8, 128)
ROUNDS = 6


def seconds(backend: _native.LlamaBackend, width: int) -> float:
    batch = entries(0, width)
    start = time.thread_time()
    backend.run(batch)
    elapsed = time.thread_time() - start
    backend.truncate(0, 0)
    return elapsed


def cells(model: Path) -> list[str]:
    backends = [load(model, context=0, own_kernels=own) for own in (True, False)]
    row = []
    for width in WIDTHS:
        # Twice in a row, so that the second pass finds its weights in the caches.
        rounds = [[min(seconds(each, width) for _ in range(2)) for each in backends] for _ in range(ROUNDS)]
        ours, stock = map(min, zip(*rounds, strict=True))
        row.append(f"{1000 * ours:.2f} ({stock / ours:.2f}x)")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("formats", nargs="*", default=FORMATS, help=f"of {', '.join(FORMATS)}")
    names = parser.parse_args().formats
    if unknown := set(names) - set(FORMATS):
        parser.error(f"there is no format {unknown.pop()}")

    rows = [[f"Kernels {_native.instruction_set()}", *(f"Width {width}" for width in WIDTHS)]]
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            model = write_model(Path(folder, "model.gguf"), Type[name], layers=2, width=512, hidden=2048)
            rows.append([name, *cells(model)])
    print("Milliseconds for a pass on one thread, at best, and how many times as fast that is as stock.\n")
    print(report.table(rows))


if __name__ == "__main__":
    main()
