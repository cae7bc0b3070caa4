"""The whole harness, against mock servers."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks import contenders, plot, race


class Track:
    """A race in which Reame and every peer are mocks that write to one journal."""

    def __init__(self, folder):
        self.journal = folder / "journal"
        self.journal.touch()
        self.record = folder / "race.json"
        self.model = folder / "a model.gguf"
        self.model.write_bytes(b"GGUF")

    def mock(self, name, *flags):
        script = Path(__file__).with_name("mock_server.py")
        words = [sys.executable, "-S", str(script), name, str(self.journal), "{model}", "{port}", *flags]
        return f"{name}={shlex.join(words)}"

    def run(self, *flags, rounds=1, ours=()):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(contenders, "reame", lambda: contenders.parse_peer(self.mock("reame", *ours)))
            return race.main([str(self.model), "--rounds", str(rounds), "--json", str(self.record), *flags])

    def events(self, *kinds):
        events = map(json.loads, self.journal.read_text().splitlines())
        return [event for event in events if event["event"] in kinds]

    def results(self):
        return json.loads(self.record.read_text())["results"]


@pytest.fixture
def track(tmp_path):
    return Track(tmp_path)


def test_contenders_take_turns_at_the_same_greedy_requests(track, capsys):
    assert track.run("--workload", "extraction", "--peer", track.mock("peer"), rounds=2) == 0

    lives = [(event["name"], event["event"]) for event in track.events("start", "stop")]
    assert lives == [
        (name, event) for name in ("reame", "peer", "peer", "reame") for event in ("start", "stop")
    ]
    requests = track.events("request")
    ours, theirs = ([r["messages"] for r in requests if r["name"] == name] for name in ("reame", "peer"))
    assert ours == theirs
    sent_as = {(r["path"], r["model"], r["temperature"]) for r in requests}
    assert sent_as == {("/v1/chat/completions", "mock-model", 0)}
    timed = sum(len(result["answers"]) for result in track.results())
    assert (timed, len(requests)) == (4 * 8, 4 * 9), "each heat has one warm-up, which is not timed"
    out = capsys.readouterr().out
    assert out.index("of 1 round.") < out.index("of 2 rounds.")


def test_reame_alone_runs_every_workload(track, capsys):
    assert track.run() == 0
    out = capsys.readouterr().out
    assert "| Measure | Unit | reame |\n" in out
    assert len(track.results()) == 32
    assert all(f"| {result['measure']} |" in out for result in track.results())


def test_memory_survives_the_restart_but_not_the_round(track):
    assert track.run("--workload", "documents", rounds=2) == 0

    homes = [start["settings"]["REAME_HOME"] for start in track.events("start")]
    assert homes[0] == homes[1] != homes[2] == homes[3]
    assert not any(Path(home).exists() for home in homes)
    known = [
        all(a["cached_tokens"] > 0.9 * a["prompt_tokens"] for a in r["answers"]) for r in track.results()
    ]
    assert known == [False, True, True] * 2
    first_round = [json.dumps(request["messages"]) for request in track.events("request")[:8]]
    assert len(set(first_round)) == 8, "not even the warm-up comes twice"


def test_replay_is_off_and_the_callers_settings_stay_out(track, monkeypatch):
    monkeypatch.setenv("REAME_REPLAY", "true")
    monkeypatch.setenv("REAME_KERNELS", "stock")
    monkeypatch.setenv("LLAMA_ARG_THREADS", "1")
    assert track.run("--workload", "prose") == 0
    [start] = track.events("start")
    assert start["settings"].keys() == {"REAME_HOME", "REAME_REPLAY"}
    assert start["settings"]["REAME_REPLAY"] == "false"
    assert start["model"] == str(track.model)


def test_four_users_are_served_at_once(track):
    assert track.run("--workload", "extraction-users", ours=["--together", "4"]) == 0


def test_a_peer_needs_nothing_beyond_chat_completions(track):
    assert track.run("--workload", "lists", "--peer", track.mock("peer", "--bare")) == 0
    assert [result["answers"][0]["cached_tokens"] for result in track.results()] == [0, None]


@pytest.mark.parametrize(
    ("fault", "complaints"),
    [
        ("start", ["peer did not start", "status 1", "cannot load the model"]),
        ("crash", ["peer did not answer", "status 9", "out of memory"]),
        ("refuse", ["peer answered with HTTP 400", "the prompt is too long"]),
        ("garbage", ["peer did not answer with a chat completion"]),
        ("mute", ["peer generated no tokens"]),
    ],
)
def test_a_failing_server_is_explained_and_earlier_results_are_kept(track, capsys, fault, complaints):
    assert track.run("--workload", "prose", "--peer", track.mock("peer", "--fault", fault)) == 1
    error = capsys.readouterr().err
    assert all(complaint in error for complaint in complaints), error
    assert [result["contender"] for result in track.results()] == ["reame"]
    for start in track.events("start"):
        with pytest.raises(ProcessLookupError):
            os.kill(start["pid"], 0)


def test_an_unwritable_record_is_refused_before_any_server_starts(track, capsys):
    track.record = track.record.parent / "absent" / "race.json"
    assert track.run() == 1
    assert "Cannot write" in capsys.readouterr().err
    assert not track.events("start")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_race_that_is_ended_stops_its_server(track, ending):
    program = f"""
import runpy, signal
from benchmarks import contenders
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests themselves may run under nohup.
contenders.reame = lambda: contenders.parse_peer({track.mock("reame", "--fault", "hang")!r})
runpy.run_module("benchmarks.race", run_name="__main__")
"""
    root = Path(race.__file__).parents[1]
    with subprocess.Popen([sys.executable, "-c", program, track.model], cwd=root) as process:
        while process.poll() is None and not track.events("request"):
            time.sleep(0.02)
        process.send_signal(ending)
    assert process.returncode == 130
    assert len(track.events("stop")) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="read from /proc")
def test_peak_memory_is_the_servers_own(track, capsys):
    assert track.run("--workload", "prose", "--memory", "--peer", track.mock("peer", "--ballast", "200")) == 0
    ours, theirs = (result["value"] for result in track.results() if result["unit"] == "MiB")
    assert theirs - ours == pytest.approx(200, abs=10)
    assert "| Peak memory after: Fresh prose | MiB |" in capsys.readouterr().out


def test_ollama_is_addressed_by_its_environment_and_given_the_model_first(track, tmp_path):
    program = tmp_path / "ollama"
    serve = track.mock("ollama").partition("=")[2].replace("'{port}'", '"${OLLAMA_HOST#127.0.0.1:}"')
    imported = shlex.quote(str(tmp_path / "imported"))
    program.write_text(f"""#!/bin/sh
[ "$1" = serve ] && exec {serve}
cd "$(dirname "$4")" && cat "$(cut -d ' ' -f 2 "$4")" > {imported}
""")
    program.chmod(0o755)
    assert track.run("--workload", "prose", "--ollama", str(program)) == 0
    assert (tmp_path / "imported").read_bytes() == b"GGUF"
    assert [result["contender"] for result in track.results()] == ["reame", "ollama"]


def test_an_older_reame_is_started_as_this_one_is(track, tmp_path):
    program = tmp_path / "reame"
    serve = track.mock("release").partition("=")[2].replace("'{model}'", '"$2"').replace("'{port}'", '"$5"')
    program.write_text(f'#!/bin/sh\n[ "$1 $3 $4" = "run --serve --port" ] && exec {serve}\n')
    program.chmod(0o755)
    assert track.run("--workload", "prose", "--release", str(program)) == 0
    assert [result["contender"] for result in track.results()] == ["reame", "release"]


def test_a_prefill_counts_though_its_one_token_ends_the_text(track):
    assert track.run("--workload", "prefill-4096", ours=["--fault", "mute"]) == 0
    [result] = track.results()
    [answer] = result["answers"]
    assert result["value"] == answer["prompt_tokens"] / answer["seconds"]


def test_receipts_come_from_a_folder_with_two_of_them_as_examples(track, tmp_path):
    for name in "abcdef":
        (tmp_path / f"{name}.txt").write_text(f"Café {name}", "utf-8-sig")
    for name in "be":
        (tmp_path / f"{name}.json").write_text(json.dumps({"shop": name}))
    assert track.run("--workload", "receipts", "--texts", str(tmp_path)) == 0
    chats = [[m["content"] for m in request["messages"]] for request in track.events("request")[1:]]
    assert sorted(chat[-1] for chat in chats) == ["Café a", "Café c", "Café d", "Café f"]
    [(rules, *examples)] = {tuple(chat[:-1]) for chat in chats}
    assert rules.endswith(": shop.")
    assert dict(zip(examples[::2], examples[1::2], strict=True)) == {
        "Café b": '{"shop": "b"}',
        "Café e": '{"shop": "e"}',
    }


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"a.txt": b"a", "a.json": b'{"x": 1}', "b.txt": b"b"}, "needs two examples"),
        ({"a.txt": b"a", "a.json": b"[1]"}, "Cannot read"),
        ({"a.txt": b"caf\xe9"}, "Cannot read"),
        ({"a.txt": b"a", "a.json": b'{"x": 1}', "b.txt": b"b", "b.json": b'{"x": 2}'}, "nothing but"),
    ],
)
def test_an_unusable_folder_of_texts_is_explained(track, tmp_path, capsys, files, complaint):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert track.run("--workload", "receipts", "--texts", str(tmp_path)) == 1
    assert complaint in capsys.readouterr().err
    assert not track.events("start")


def test_the_plot_has_a_point_for_each_of_a_hundred_requests(track, tmp_path):
    assert track.run("--workload", "hundred", "--peer", track.mock("peer")) == 0
    lines = plot.draw(plot.curves(track.results()), "A title").axes[0].lines
    assert [line.get_label() for line in lines] == ["reame", "peer"]
    sent = [a["seconds"] for r in track.results() if r["contender"] == "peer" for a in r["answers"]]
    assert (list(lines[1].get_xdata()), list(lines[1].get_ydata())) == (list(range(1, 101)), sent)
