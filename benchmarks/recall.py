"""Score Reame and llama-server on eight facts that a long document hides among look-alikes.

Each contender gets the same greedy prompts: the document, then one question. Every document is read by a new
process with an empty REAME_HOME. Each answer goes to stderr, and the table to stdout.
"""

import argparse
import random
import re
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from enum import Enum
from pathlib import Path

import reame.models
from benchmarks import contenders, report
from benchmarks.contenders import Contender
from benchmarks.passes import positive
from benchmarks.server import Answer, serving
from benchmarks.texts.needles import Fact, Haystack, haystack
from benchmarks.workloads import Prompt
from reame import ReameError, _native
from reame.models.local import blaming

RULES = "You answer questions about a document, briefly and from its text alone."
MAX_TOKENS = 40  # A small model says the whole sentence before it gets to the number.


class Verdict(Enum):
    RIGHT = "Right"
    DISTRACTOR = "Took a distractor"
    OTHER = "Other"


def judge(fact: Fact, answer: str) -> Verdict:
    """A right answer holds the fact's number and no other."""
    numbers = {number.replace(",", "") for number in re.findall(r"\d+(?:,\d{3}\b)*", answer)}
    if numbers == {str(fact.value)}:
        return Verdict.RIGHT
    return Verdict.OTHER if numbers.isdisjoint(map(str, fact.distractors)) else Verdict.DISTRACTOR


def examine(contender: Contender, model: Path, document: Haystack) -> list[Answer]:
    answers = []
    with (
        tempfile.TemporaryDirectory(prefix="reame-recall-") as folder,
        serving(contender, model, Path(folder)) as server,
    ):
        for fact in document.facts:
            asked = f"{document.text}\n\nQuestion: {fact.question} Answer with the number."
            answers.append(answer := server.ask(Prompt((("system", RULES), ("user", asked)), MAX_TOKENS)))
            verdict = judge(fact, answer.text).value
            print(f"{contender.name}: {verdict} ({fact.value}): {answer.text!r}", file=sys.stderr)
    return answers


def markdown(facts: list[Fact], answers: dict[str, list[Answer]]) -> str:
    """Answers are compared with those of the first contender."""
    texts = {name: [answer.text.strip() for answer in column] for name, column in answers.items()}
    ours = next(iter(texts))
    rows = [["Contender", *(v.value for v in Verdict), f"Same text as {ours}", "Mean prompt tokens"]]
    for name, column in texts.items():
        verdicts = Counter(judge(fact, text) for fact, text in zip(facts, column, strict=True))
        same = "" if name == ours else sum(a == b for a, b in zip(texts[ours], column, strict=True))
        tokens = round(sum(answer.prompt_tokens for answer in answers[name]) / len(facts))
        rows.append([name, *map(str, [*(verdicts[verdict] for verdict in Verdict), same, tokens])])
    return f"Answers, of {len(facts)}.\n\n{report.table(rows)}"


def token_counter(model: reame.models.LocalModel) -> Callable[[str], int]:
    with blaming(model):
        tokenizer = _native.Tokenizer(_native.Model(str(model.path), own_kernels=False, use_mmap=True))
    return lambda text: len(tokenizer.encode(text, begins=False))


def main(argv: list[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        baseline = [contenders.llama_server(options.llama_server)] if options.llama_server else []
        field = [contenders.reame(), *baseline]
        contenders.check(field)
        model = reame.models.resolve(options.model, progress=True)
        rng, count_tokens = random.Random(options.seed), token_counter(model)
        library = [haystack(rng, options.tokens, count_tokens) for _ in range(options.documents)]
        answers = {
            contender.name: [a for document in library for a in examine(contender, model.path, document)]
            for contender in field
        }
    except ReameError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    print(markdown([fact for document in library for fact in document.facts], answers))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recall", description=__doc__)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a catalog name or the path of a GGUF")
    add("--llama-server", metavar="PATH", help="score this llama-server too, with its defaults")
    add("--tokens", type=positive, default=4000, metavar="N", help="in a document (default: %(default)s)")
    add("--documents", type=positive, default=3, metavar="N", help="default: %(default)s")
    add("--seed", type=int, default=0, metavar="S", help="chooses the documents (default: %(default)s)")
    return parser


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the running server is stopped too.
    sys.exit(main())
