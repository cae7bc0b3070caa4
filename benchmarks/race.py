"""Race Reame against other OpenAI servers on the same model and the same seeded prompts.

One server runs at a time. In every round each workload is run by each contender in turn, on a new process
with an empty REAME_HOME and with replay off. Start-up is not timed. Progress goes to stderr, and the tables
to stdout after every round.
"""

import argparse
import json
import os
import signal
import sys
from dataclasses import asdict
from pathlib import Path

import reame.models
from benchmarks import contenders, report
from benchmarks.contenders import Contender
from benchmarks.errors import RaceError
from benchmarks.heats import Result, run_heat, starting_order
from benchmarks.texts import receipts
from benchmarks.workloads import WORKLOADS, scripts
from reame.errors import ReameError


def main(argv: list[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        field = [contenders.reame()]
        field += [contenders.release(options.release)] if options.release else []
        field += [contenders.openvino(options.openvino)] if options.openvino else []
        field += [contenders.llama_server(options.llama_server)] if options.llama_server else []
        field += map(contenders.parse_peer, options.peer)
        field += [contenders.ollama(options.ollama)] if options.ollama else []
        contenders.check(field)
        _race(field, reame.models.resolve(options.model, progress=True).path, options)
    except ReameError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


def _race(field: list[Contender], model: Path, options: argparse.Namespace) -> None:
    texts = receipts.read_folder(options.texts) if options.texts else []
    names = options.workload or WORKLOADS
    workloads = {name: scripts(name, options.seed, options.scale, texts) for name in names}
    results: list[Result] = []
    if options.json and (options.json.is_dir() or not os.access(options.json.parent, os.W_OK)):
        raise RaceError(f"Cannot write {options.json}: --json takes a file in a writable folder.")
    for round_number in range(1, options.rounds + 1):
        for script in map(next, workloads.values()):
            for contender in starting_order(field, round_number):
                heat = run_heat(contender, model, script, round_number, weigh=options.memory)
                for r in heat:
                    line = f"round {r.round}, {r.contender}: {r.measure}: {r.value:.3f} {r.unit.value}"
                    print(line, file=sys.stderr)
                results += heat
                if options.json:
                    _save(results, field, model, options)
        print(report.markdown(results, [contender.name for contender in field]), end="\n\n", flush=True)


def _save(results: list[Result], field: list[Contender], model: Path, options: argparse.Namespace) -> None:
    record = {
        "model": str(model),
        "seed": options.seed,
        "scale": options.scale,
        "texts": options.texts and str(options.texts),
        "contenders": {contender.name: contender.command for contender in field},
        "results": [asdict(result) for result in results],
    }
    try:
        options.json.write_text(json.dumps(record, indent=1) + "\n")
    except OSError as error:
        raise RaceError(f"Cannot write {options.json}: {error.strerror}.") from None


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a catalog name or the path of a GGUF")
    add("--release", metavar="PATH", help="race this other `reame` command, such as an older one")
    add(
        "--openvino",
        nargs="+",
        metavar="WORD",
        help="race OpenVINO GenAI: a Python that has it, the exported model's folder, and any NAME=VALUE",
    )
    add("--llama-server", metavar="PATH", help="race this llama-server, with its defaults")
    add("--ollama", metavar="PATH", help="race this ollama, with the OLLAMA_* variables that are set")
    add(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="race another server; COMMAND holds {model} and {port} and runs without a shell (repeatable)",
    )
    add(
        "--workload",
        action="append",
        choices=WORKLOADS,
        metavar="NAME",
        help="one of %(choices)s (repeatable; default: all)",
    )
    add("--texts", type=Path, metavar="FOLDER", help="real receipts: NAME.txt, and NAME.json for examples")
    add("--rounds", type=_positive, default=3, metavar="N", help="default: %(default)s")
    add("--scale", type=_positive, default=1, metavar="N", help="send N times as many later requests")
    add("--seed", type=int, default=0, metavar="S", help="chooses the prompts (default: %(default)s)")
    add("--memory", action="store_true", help="report each server's peak memory too (Linux only)")
    add("--json", type=Path, metavar="FILE", help="keep every request's time, token counts and answer here")
    return parser


if __name__ == "__main__":
    # Servers have their own process groups, so they would outlive a race that these signals simply killed.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    sys.exit(main())
