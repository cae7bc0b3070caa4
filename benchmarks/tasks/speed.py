"""Rows an hour of a task, against servers that are prompted for the same answers."""

import argparse
import json
import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import reame.models
from benchmarks import contenders
from benchmarks.errors import RaceError
from benchmarks.report import table
from benchmarks.server import Server, serving
from benchmarks.tasks import scoring
from benchmarks.tasks.baselines import chat_for
from benchmarks.tasks.datasets import DATA_SETS, DataSet
from benchmarks.tasks.jobs import run_job

_SETS = ("sroie-100", "banking77")
_MOST_TOKENS = 200

Heat = tuple[float, list[dict[str, Any]]]
"""Rows an hour, and the answers."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tasks.speed", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a catalog name or the path of a GGUF")
    parser.add_argument(
        "data", metavar="FOLDER", type=Path, help="holds the clones of the data's repositories"
    )
    parser.add_argument("set", metavar="SET", choices=_SETS, help=", ".join(_SETS))
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND", help="as in the race")
    parser.add_argument(
        "--release", metavar="PROGRAM", help="another Reame, to be prompted in place of this one"
    )
    parser.add_argument("--rounds", type=int, default=3, help="0 only teaches the task")
    parser.add_argument("--rows", type=int, default=40, help="new test rows in each round")
    parser.add_argument("--prompted", type=int, help="how many of them the servers answer; by default all")
    parser.add_argument("--users", type=int, default=4, help="requests under way at a server")
    parser.add_argument("--home", type=Path, help="keeps the task and its states for another run")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory(prefix="reame-speed-") as folder, ExitStack() as stack:
            print(race(options, Path(folder), stack))
    except (reame.ReameError, RaceError, OSError) as error:
        parser.error(str(error))


def race(options: argparse.Namespace, folder: Path, stack: ExitStack) -> str:
    ours = contenders.release(options.release) if options.release else contenders.reame()
    contenders.check(rivals := [ours, *map(contenders.parse_peer, options.peer)])
    data, home = DATA_SETS[options.set](options.data), options.home or folder / "task"
    model = reame.models.resolve(options.model, progress=True).path
    fields = list(data.examples[0][1])
    learn = [word for name in fields for word in ("--learn", name)]
    examples = ({"text": text} | values for text, values in data.examples)
    run_job(model, home, examples, "--task", options.set, *learn)
    if not options.rounds:
        return "The task is taught."

    servers = {}
    for rival in rivals:
        (own := folder / f"server-{len(servers)}").mkdir()
        servers[rival] = server = stack.enter_context(serving(rival, model, own))
        for users in (1, options.users):  # Each of its slots gets the prefix.
            prompt(server, rival, data, [text[:40] for text, _ in data.spare[users:][:users]], users)

    heats: dict[str, list[Heat]] = defaultdict(list)
    rounds = [data.test[n * options.rows :][: options.rows] for n in range(options.rounds)]
    for rows in rounds:
        texts = [text for text, _ in rows]
        done = run_job(model, home, ({"text": text} for text in texts), "--task", options.set)
        heats["task"].append((done.rows_an_hour, done.rows))
        for rival, server in servers.items():
            heat = prompt(server, rival, data, texts[: options.prompted], options.users)
            heats[f"{rival.name}, prompted"].append(heat)

    lines = [["Contender", "Rows", "Rows an hour", "The task is faster by", "Right"]]
    ours_rate = statistics.harmonic_mean([rate for rate, _ in heats["task"]])
    for name, its in heats.items():
        rates = [rate for rate, _ in its]
        answers = [answer for _, each in its for answer in each]
        truths = [
            values for (_, each), rows in zip(its, rounds, strict=True) for _, values in rows[: len(each)]
        ]
        rate = statistics.harmonic_mean(rates)
        speed = f"{rate:,.0f} ({min(rates):,.0f}-{max(rates):,.0f})"
        right = f"{scoring.accuracy(answers, truths):.0%}"
        lines.append([name, str(len(answers)), speed, f"{ours_rate / rate:.1f}x" * (name != "task"), right])
    return table(lines)


def prompt(server: Server, rival: contenders.Contender, data: DataSet, texts: list[str], users: int) -> Heat:
    """A lone field is asked for as a label, and several by a schema and two fixed examples."""
    first, *others = fields = list(data.examples[0][1])
    labels = tuple(sorted({values[first] for _, values in data.examples if values[first]}))

    def ask(text: str) -> dict[str, Any]:
        if not others:
            system = {"role": "system", "content": f"Answer with one of: {', '.join(labels)}."}
            messages = [system, {"role": "user", "content": text}]
            return {first: server.chat({"messages": messages, **rival.choice_among(labels)}).text.strip('"')}
        messages, schema = chat_for(data.examples, dict.fromkeys(fields, "value"), text)
        form = {"type": "json_schema", "json_schema": {"name": "fields", "schema": schema}}
        reply = server.chat({"messages": messages, "response_format": form, "max_tokens": _MOST_TOKENS})
        with suppress(ValueError):
            return dict(json.loads(reply.text))
        return {}

    started = time.perf_counter()
    with ThreadPoolExecutor(users) as pool:
        answers = [*pool.map(ask, texts)]
    return 3600 * len(texts) / (time.perf_counter() - started), answers


if __name__ == "__main__":
    main()
