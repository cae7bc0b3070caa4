"""Work for other processes. They are forked from a server that has the imports done, and so start at once."""

import itertools
import logging
import multiprocessing
import os
import random
import resource
from contextlib import contextmanager, suppress

from reame.config.home import home
from reame.errors import StorageError
from reame.memory.maintenance import Maintenance
from reame.memory.ownership import Scope, hash_tag
from tests.memory.helpers import GREEDY, ask, disk_usage, flush, prose, start, traces, user

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["pytest", __name__])

DOCUMENTS = [prose(seed, 20) for seed in range(2)]


@contextmanager
def child(work, *arguments):
    """Runs `work(report, *arguments)`. Gives the process, and the pipe that `report` writes to."""
    reports, sender = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=_enter, args=(str(home()), sender, work, arguments))
    process.start()
    sender.close()
    try:
        yield process, reports
    finally:
        process.kill()
        process.join()
        reports.close()


def all_of(reports):
    received = []
    with suppress(EOFError):
        while True:
            assert reports.poll(60), "the child hangs"
            received.append(reports.recv())
    return received


def finish(process, reports):
    received = all_of(reports)
    process.join()
    assert process.exitcode == 0
    return received


def run(work, *arguments):
    with child(work, *arguments) as running:
        return finish(*running)


def _enter(reame_home, sender, work, arguments):
    for name in [name for name in os.environ if name.startswith("REAME_")]:
        del os.environ[name]
    os.environ["REAME_HOME"] = reame_home
    work(sender.send, *arguments)


def forget(report, tag):
    report(Maintenance.of(None).erase(Scope(tag=hash_tag(tag))))


def save_a_chat(engine, content):
    """The session as it was saved, or None when the disk refused it."""
    session = engine.sessions.create().id
    engine.chat(user(content), session=session, **GREEDY)
    with suppress(StorageError):
        return engine.sessions.save(session)
    return None


def live_a_little(engine):
    """Makes every kind of write. Returns the sessions that were saved."""
    ask(engine, DOCUMENTS[0], max_tokens=2)
    flush(engine)
    saved = save_a_chat(engine, "hi")
    ask(engine, "secret", user="ann", max_tokens=1)
    with suppress(StorageError):
        engine.forget("ann")
        assert traces("secret") == []
    ask(engine, DOCUMENTS[0], max_tokens=2)
    return [saved] if saved else []


def live_with_small_files(report, largest):
    """Reports the sessions that were saved, then the warnings."""
    records = []
    logging.getLogger("reame").addFilter(records.append)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest, largest))
    with start(replay=True) as engine:
        report(live_a_little(engine))
    report([record.levelname for record in records])


def live(report, seed, steps=None):
    """Does a bit of everything, and reports each session once its save has returned."""
    chance, errors = random.Random(seed), []
    logging.getLogger("reame").addFilter(errors.append)
    report("starting")
    with start(rewinds=seed % 2 == 0, numerics=f"kind {seed % 2}", cache_mb=1, replay=True) as engine:
        for _ in itertools.islice(itertools.count(), steps):
            ask(engine, chance.choice(DOCUMENTS) + prose(chance.randrange(40), 12), user=chance.choice("ab"))
            flush(engine)
            if (draw := chance.random()) < 0.3:
                report(save_a_chat(engine, prose(chance.randrange(1000), 5)))
            elif draw < 0.4:
                engine.forget("b")
    assert [record.getMessage() for record in errors] == []


def flood(report, seed):
    """Reports the most that it saw the cache take."""
    peak = 0
    with start(cache_mb=1, replay=True) as engine:
        for number in range(seed, seed + 40):
            ask(engine, DOCUMENTS[0] + prose(number, 50), user=f"user {number}")
            flush(engine)
            peak = max(peak, disk_usage(home() / "cache"))
    report(peak)
