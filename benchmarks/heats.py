"""Running the race. A heat is one contender on one workload, starting with nothing remembered."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contenders import Contender
from benchmarks.errors import RaceError
from benchmarks.server import Answer, Server, serving
from benchmarks.workloads import Leg, Prompt, Unit


@dataclass(frozen=True)
class Result:
    """One contender's figure for one measure in one round, with the answers behind it."""

    round: int
    contender: str
    measure: str
    unit: Unit
    value: float
    answers: list[Answer]


def starting_order(contenders: list[Contender], round_number: int) -> list[Contender]:
    """Each round another contender leads, so a machine that drifts favours none. Rounds count from 1."""
    first = (round_number - 1) % len(contenders)
    return contenders[first:] + contenders[:first]


def figure(unit: Unit, wall_seconds: float, answers: list[Answer]) -> float:
    if unit is Unit.LATENCY:
        return statistics.median(answer.seconds for answer in answers)
    if unit is Unit.PROMPT_TOKENS_A_SECOND:
        return statistics.median(answer.prompt_tokens / answer.seconds for answer in answers)
    if unit is Unit.WALL_A_REQUEST:
        return wall_seconds / len(answers)
    if unit is Unit.ROWS_AN_HOUR:
        return 3600 * len(answers) / wall_seconds
    return 100 * wall_seconds / sum(answer.completion_tokens for answer in answers)


def run_heat(
    contender: Contender, model: Path, script: list[Leg], round_number: int, *, weigh: bool = False
) -> list[Result]:
    """With `weigh`, the server's peak memory is a result too."""
    results: dict[str, Result] = {}
    with tempfile.TemporaryDirectory(prefix="reame-race-") as folder, ExitStack() as running:
        for number, leg in enumerate(script):
            if number == 0 or leg.after_restart:
                running.close()
                server = running.enter_context(serving(contender, model, Path(folder)))
                # A mapped model is paged in by its first pass, which is start-up and not a request's cost.
                server.ask(Prompt((("user", f"Count up from {number}."),), max_tokens=4))
            wall_seconds, answers = _run_leg(server, leg)
            only_reads = leg.unit is Unit.PROMPT_TOKENS_A_SECOND  # Its one token may be the end of the text.
            if not only_reads and not any(answer.completion_tokens for answer in answers):
                raise RaceError(f"{contender.name} generated no tokens for: {leg.name}.")
            value = figure(leg.unit, wall_seconds, answers)
            results[leg.name] = Result(round_number, contender.name, leg.name, leg.unit, value, answers)
        if weigh:
            name, peak = f"Peak memory after: {leg.name}", server.peak_bytes() / 2**20
            results[name] = Result(round_number, contender.name, name, Unit.MEBIBYTES, peak, [])
    return [*results.values(), *gains(script, results)]


def _run_leg(server: Server, leg: Leg) -> tuple[float, list[Answer]]:
    """Each user sends the next prompt as soon as their last is answered."""
    users = ThreadPoolExecutor(leg.users)
    try:
        start = time.perf_counter()
        answers = list(users.map(server.ask, leg.prompts))
        return time.perf_counter() - start, answers
    finally:
        # After an interrupt, requests in flight end when their server is stopped.
        users.shutdown(wait=False, cancel_futures=True)


def gains(script: list[Leg], results: dict[str, Result]) -> Iterator[Result]:
    for leg in script:
        if leg.gain_over:
            own = results[leg.name]
            gain = results[leg.gain_over].value / own.value
            yield Result(own.round, own.contender, f"{leg.name}, gain", Unit.GAIN, gain, [])
