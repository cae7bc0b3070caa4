"""Tasks on the scripted backend, whose states tell bytes apart and so can learn generated tickets."""

import threading
from contextlib import contextmanager

from reame.memory.maintenance import Maintenance
from reame.tasks import readouts
from tests.support import readouts as generated
from tests.support.scripted import scripted_backend, scripted_engine

SECRET = ("Zyxwv qponm asks for help", {"topic": "Quixotic"})


def start(backend=None, **settings):
    return scripted_engine(backend or scripted_backend(cells=2048), **settings)


def tickets(count=30, seed=0, **options):
    return [(each.text, dict(each.values)) for each in generated.tickets(count, seed, **options)]


def texts(count=6, seed=1):
    return [text for text, _ in tickets(count, seed)]


def states_on_disk():
    return Maintenance.of(None).contents()[0]["states"].entries


def computed_by(engine, work):
    before = engine.stats().tokens_computed
    work()
    return engine.stats().tokens_computed - before


@contextmanager
def held_fit(monkeypatch):
    """Fits wait for the end of the block. It gives an event that is set when one does."""
    fit, waiting, released = readouts.fit, threading.Event(), threading.Event()

    def held(*arguments):
        waiting.set()
        assert released.wait(60)
        return fit(*arguments)

    monkeypatch.setattr(readouts, "fit", held)
    try:
        yield waiting
    finally:
        released.set()
