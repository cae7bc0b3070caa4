import itertools
from contextlib import ExitStack

import pytest

from reame.memory.fleet import connection, tier
from reame.memory.fleet.costs import Costs
from tests.memory.helpers import start
from tests.support.server import PATIENCE, wait_until
from tests.support.stores import running_store


@pytest.fixture
def patience():
    """A stall of this machine is not taken for a store that hangs, until `undo` is called on it."""
    ask = connection.Connection.ask
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection.Connection, "ask", lambda link, question, *_: ask(link, question, PATIENCE))
        patch.setattr(connection, "_SOCKET_SECONDS", PATIENCE)
        patch.setattr(tier, "PATIENCE_SECONDS", PATIENCE)
        patch.setattr(tier, "_CLOSING_SECONDS", PATIENCE)
        yield patch


@pytest.fixture
def store(tmp_path, patience):
    with running_store(tmp_path / "store") as running:
        yield running


@pytest.fixture
def node(store, tmp_path, monkeypatch):
    """Starts a scripted engine in a home of its own. To so quick a model no read would be worth it."""
    monkeypatch.setattr(Costs, "is_worth", lambda *_: True)
    numbers = itertools.count()
    with ExitStack() as engines:

        def start_node(home=None, *, connects=True, make=start, **settings):
            monkeypatch.setenv("REAME_HOME", str(tmp_path / (home or f"node-{next(numbers)}")))
            engine = engines.enter_context(make(**{"arca": store.url} | settings))
            if connects:
                wait_until(lambda: engine._runtime.memory.tiers.shared.link.is_up)
            return engine

        yield start_node
