import pytest

from benchmarks.gates.counts import TOLERANCE, TOOLCHAIN, Counts
from benchmarks.gates.judge import Judge, Record, Verdict

VERDICTS = pytest.StashKey[dict[str, Verdict]]()
COUNTS = pytest.StashKey[dict[str, tuple[int, int]]]()


def pytest_addoption(parser):
    parser.addoption("--record-ratios", action="store_true", help="keep this host's ratios as tighter limits")
    parser.addoption(
        "--record-counts", action="store_true", help="keep the paths' instructions as the record"
    )
    parser.addoption(
        "--twice", action="store_true", help="run each counted path twice, so that its gate fails"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "thorough: a gate that `make bench-quick` leaves out")
    config.stash[VERDICTS], config.stash[COUNTS] = {}, {}


def pytest_terminal_summary(terminalreporter, config):
    if verdicts := config.stash[VERDICTS]:
        terminalreporter.section("time as a multiple of the reference's")
        terminalreporter.line("Ratio  Limit")
        for name, verdict in verdicts.items():
            terminalreporter.line(
                f"{verdict.ratio:5.2f}  {verdict.limit:5.2f}  {name}", red=not verdict.passed
            )
    if counts := config.stash[COUNTS]:
        terminalreporter.section(f"instructions, which may be {TOLERANCE} times the record")
        terminalreporter.line("  Count  Ratio")
        for name, (count, recorded) in counts.items():
            terminalreporter.line(
                f"{count:7d}  {count / recorded:5.2f}  {name}", red=count > TOLERANCE * recorded
            )


@pytest.fixture(scope="session", autouse=True)
def warm_heap():
    """Once glibc has freed a buffer this large, it keeps smaller ones for reuse.

    Until then, the heap's layout decides whether a path spends most of its time in page faults.
    """
    bytearray(30 << 20)


@pytest.fixture
def judge():
    return Judge()


@pytest.fixture
def gate(benchmark, judge, request):
    """Benchmarks `path` and returns its result. Fails if it takes over `limit` times as long as `reference`.

    Under --benchmark-disable, each runs once and nothing is judged.
    """
    config, name = request.config, request.node.name

    def check(path, reference, *, limit, recordable=True):
        reference()
        result = benchmark(path)
        if benchmark.disabled:
            return result
        record, recording = Record(config.rootpath / "build/gates.json"), config.getoption("record_ratios")
        verdict = judge.verdict(path, reference, limit if recording else record.tighten(name, limit))
        config.stash[VERDICTS][name] = verdict
        benchmark.extra_info.update(ratio=verdict.ratio, limit=verdict.limit)
        if not verdict.passed:
            message = (
                f"it takes {verdict.ratio:.2f} of its reference's time; the limit is {verdict.limit:.2f}"
            )
            pytest.fail(message, pytrace=False)
        if recording and recordable:
            record.keep(name, verdict.ratio)
        return result

    return check


@pytest.fixture
def count_gate(request):
    """Fails if a path executes many more instructions than benchmarks/gates/counts.json has for it."""
    config, name = request.config, request.node.name
    counts, recording = Counts(request.path.with_name("counts.json")), config.getoption("record_counts")

    def check(count):
        if config.getoption("benchmark_disable"):
            pytest.skip("`make bench` counts instructions")
        if not (recording or counts.get(name)):
            pytest.skip(f"`make bench-counts` has not been run with {TOOLCHAIN}")
        calls = 2 if config.getoption("twice") else 1
        if (found := count(calls)) is None:
            pytest.skip("its instructions cannot be counted on this CPU")
        if recording:
            counts.keep(name, found)
        elif found > TOLERANCE * counts.get(name):
            found = min(found, count(calls))  # The garbage collector may have run.
        config.stash[COUNTS][name] = found, (recorded := counts.get(name))
        if found > TOLERANCE * recorded:
            pytest.fail(f"it takes {found:,} instructions, where the record has {recorded:,}", pytrace=False)

    return check
