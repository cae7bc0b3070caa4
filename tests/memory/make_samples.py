"""Writes a sample of every on-disk format: `python -m tests.memory.make_samples FOLDER`.

Run it when a format gets a new version. The samples of released versions stay as they are, for ever.
"""

import os
import sys
from pathlib import Path

from reame.memory.maintenance import Maintenance
from reame.memory.ownership import Scope
from tests.memory.helpers import GREEDY, ask, start, user

PROMPT = "A sample of text"
MESSAGE = "Grüße"


def make_samples(folder):
    os.environ["REAME_HOME"] = str(folder)
    Maintenance.of(None).erase(Scope(model="retired", tenant="default"))
    with start(rewinds=False, replay=True) as engine:
        engine.forget("bob")
        ask(engine, PROMPT, user="ann")
    with start(rewinds=False, cache_mb=0) as engine:
        session = engine.sessions.create().id
        engine.chat(user(MESSAGE), session=session, user="ann", **GREEDY)
        engine.sessions.save(session)
    for lock in folder.rglob("*lock"):
        lock.unlink()


if __name__ == "__main__":
    make_samples(Path(sys.argv[1]))
