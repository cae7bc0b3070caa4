"""Estimates the cycles of our ARM kernels and of stock's, with llvm-mca's model of a Neoverse core.

    .ci/check-arm    # builds the objects
    python -m benchmarks.arm_estimate [--cpu neoverse-v1]

qemu tells which instructions an operation runs, and llvm-mca schedules exactly those. It takes every load for
a hit in the first cache, and every branch for predicted.
"""

import argparse
import functools
import itertools
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
OPERATIONS = ("q8_0", "q4_0", "q4_K", "q6_K", "attention")
WIDTHS = (1, 4, 16)
# Stock's attention runs 60,000 instructions a token, and llvm-mca schedules about 20,000 a second.
MOST_ATTENDING = 4
BRANCH = re.compile(r"(b|b\.\w+|bl|blr|br|ret|[ct]bn?z|svc)\b")


class Core(NamedTuple):
    backend: str
    decoded: int
    """Instructions a cycle, a limit that llvm-mca does not model."""


CORES = {"neoverse-n1": Core("armv8.2_2", 4), "neoverse-v1": Core("armv8.6_1", 8)}


class Instruction(NamedTuple):
    function: str
    text: str
    target: int | None


def output_of(*command: str | Path, given: str = "") -> str:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def link(build: Path, backend: str, program: Path) -> None:
    """Statically, so that every address has its instruction in one listing."""
    targets = ("ggml-base", f"ggml-cpu-{backend}", f"reame-kernels-ggml-cpu-{backend}")
    objects = [sorted(build.glob(f"**/{target}.dir/**/*.o")) for target in targets]
    if not all(objects):
        raise SystemExit(f"{build} has no objects of {backend}. Run .ci/check-arm first.")
    headers = next(ROOT.glob("third_party/**/ggml/include"))
    source = ("-std=c++20", "-O1", f"-I{ROOT / 'csrc'}", f"-I{headers}", ROOT / "benchmarks/traced.cpp")
    output_of("aarch64-linux-gnu-g++", *source, *itertools.chain(*objects), "-static", "-o", program)


def disassemble(program: Path, objdump: str) -> dict[int, Instruction]:
    listing, function = {}, ""
    for line in output_of(objdump, "-d", "--no-show-raw-insn", program).splitlines():
        if line.endswith(">:"):
            function = line[line.index("<") + 1 : -2]
        elif line.startswith(" "):
            address, text = line.split(":", 1)
            place = re.search(r"0x(\w+) <.*", text)
            text = f"{text[: place.start()]} ." if place else text
            listing[int(address, 16)] = Instruction(function, text.strip(), place and int(place[1], 16))
    return listing


def traces(program: Path, arguments: list[str], log: Path) -> Iterator[list[int]]:
    """For each operation, the addresses at which qemu entered its blocks of code."""
    output_of("qemu-aarch64", "-cpu", "max,sve=off", "-d", "exec,nochain", "-D", log, program, *arguments)
    for between_marks in log.read_bytes().split(b"] mark\n")[1::2]:
        yield [int(address, 16) for address in re.findall(rb"\[\w+/(\w+)/", between_marks)]


def executed(trace: list[int], listing: dict[int, Instruction]) -> Iterator[list[Instruction]]:
    """The instructions of each block."""

    @functools.cache
    def block(start: int, following: int) -> list[Instruction]:
        end = next(at for at in itertools.count(start, 4) if BRANCH.match(listing[at].text))
        if start < following <= end and listing[end].target != following:  # qemu cut a long block short.
            end = following - 4
        return [listing[at] for at in range(start, end + 4, 4)]

    return itertools.starmap(block, itertools.pairwise(trace))


def is_inner(function: str) -> bool:
    """The rest of a product rounds its activations, once for thousands of rows."""
    return function.startswith("ggml_gem") or ("FormatKernels" in function and "multiply" in function)


def cycles(instructions: list[Instruction], cpu: str, mca: str) -> float:
    # Calls and returns become jumps. llvm-mca would charge a call for code that it cannot see.
    texts = (re.sub(r"^(blr?|ret)\b.*", "b .", each.text) for each in instructions)
    # Its models lack the atomics, of which an operation runs a handful.
    source = "\n".join(text for text in texts if not text.startswith(("ldadd", "cas", "swp")))
    options = ("-mtriple=aarch64", f"-mcpu={cpu}", "-iterations=1", "-all-views=false", "-summary-view")
    summary = output_of(mca, *options, "-skip-unsupported-instructions=lack-sched", given=source)
    return max(int(summary.split("Total Cycles:")[1].split()[0]), len(instructions) / CORES[cpu].decoded)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "operations", nargs="*", default=OPERATIONS, help="ggml's names of types, or attention"
    )
    parser.add_argument("--cpu", choices=CORES, default="neoverse-n1")
    parser.add_argument("--widths", type=int, nargs="+", default=WIDTHS)
    parser.add_argument("--build", type=Path, default=ROOT / "build/aarch64/build")
    parser.add_argument(
        "--llvm", type=int, default=19, help="the version in its programs' names: 19 or later"
    )
    options = parser.parse_args()

    cases = [
        (name, width)
        for name, width in itertools.product(options.operations, options.widths)
        if name != "attention" or width <= MOST_ATTENDING
    ]
    arguments = [
        word for name, width in cases for side in ("own", "stock") for word in (side, name, str(width))
    ]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "traced")
        link(options.build, CORES[options.cpu].backend, program)
        listing = disassemble(program, f"llvm-objdump-{options.llvm}")
        remaining = traces(program, arguments, Path(folder, "log"))

        def next_cycles(*, whole: bool) -> float:
            blocks = (
                each for each in executed(next(remaining), listing) if whole or is_inner(each[0].function)
            )
            return cycles(
                list(itertools.chain.from_iterable(blocks)), options.cpu, f"llvm-mca-{options.llvm}"
            )

        print(f"Estimated cycles for each token on {options.cpu}.\n")
        print("| Operation | Tokens | Reame | Stock | Ratio |\n|---|---|---|---|---|")
        for name, width in cases:
            ours, stock = (next_cycles(whole=name == "attention") / width for _ in range(2))
            print(f"| {name} | {width} | {ours:,.0f} | {stock:,.0f} | {stock / ours:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
