"""Measure the time and accuracy of five candidates against one, in turns, on generated word problems."""

import argparse
import os
import random
import tempfile
import time
from collections import Counter

import reame.models
from benchmarks.report import spread
from benchmarks.texts.problems import problem
from reame import Engine
from reame.decide.prose import ProseReader

SIZES = (1, 5)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.conclave", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a catalog name or the path of a GGUF")
    parser.add_argument("--problems", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        model = reame.models.resolve(options.model, progress=True).path
    except reame.ReameError as error:
        parser.error(str(error))

    rng = random.Random(options.seed)
    seconds: dict[int, list[float]] = {size: [] for size in SIZES}
    right: Counter[int] = Counter()
    tokens: Counter[int] = Counter()
    with tempfile.TemporaryDirectory(prefix="reame-conclave-") as folder:
        os.environ["REAME_HOME"] = folder
        with Engine(model, replay=False) as engine:
            for number in range(options.problems):
                question, answer = problem(rng)
                for size in sorted(SIZES, reverse=number % 2 == 1):
                    start = time.perf_counter()
                    # A salt of its own keeps each from reusing the other's prompt and answer.
                    asked = {"conclave": size, "cache_salt": str(size), "temperature": 0, "max_tokens": 160}
                    reply = engine.chat([{"role": "user", "content": question}], **asked)
                    seconds[size].append(time.perf_counter() - start)
                    right[size] += ProseReader(question).result(reply.text).value == str(answer)
                    tokens[size] += reply.usage.completion_tokens

    print("| Candidates | Right | Tokens generated | Seconds in all |\n|---|---|---|---|")
    for size in SIZES:
        print(f"| {size} | {right[size]} of {options.problems} | {tokens[size]} | {sum(seconds[size]):.0f} |")
    one, five = seconds.values()
    each = spread([more / less for less, more in zip(one, five, strict=True)])
    print(f"\nFive cost {sum(five) / sum(one):.2f}x the time of one. By problem: {each}.")


if __name__ == "__main__":
    main()
