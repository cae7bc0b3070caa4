"""An engine's running counts. Any thread may add to them or read them."""

import threading
from collections import Counter, defaultdict
from dataclasses import replace

from reame.counters.activity import Activity, RequestCost
from reame.counters.savings import Savings
from reame.counters.stats import DraftStats, Stats


class Counters:
    def __init__(self) -> None:
        self._totals: Counter[str] = Counter()
        self._drafts: dict[str, DraftStats] = {}
        self._activity: defaultdict[str, Activity] = defaultdict(Activity)
        self._lock = threading.Lock()

    def add(self, **counts: int) -> None:
        """They are named as the fields of `Stats`."""
        with self._lock:
            self._totals.update(counts)

    def add_drafts(self, source: str, drafted: int, accepted: int) -> None:
        with self._lock:
            self._totals.update(tokens_drafted=drafted, tokens_accepted=accepted)
            before = self._drafts.get(source, DraftStats(0, 0))
            self._drafts[source] = DraftStats(before.drafted + drafted, before.accepted + accepted)

    def add_request(self, tenant: str, cost: RequestCost, savings: Savings) -> None:
        with self._lock:
            self._activity[tenant].add(cost, savings)

    def stats(self, **gauges: int) -> Stats:
        """`gauges` are the fields that tell of the present moment."""
        with self._lock:
            return Stats(drafts=dict(self._drafts), **self._totals, **gauges)

    def activity(self, tenant: str) -> Activity:
        with self._lock:
            found = self._activity[tenant]
            return replace(found, latest=found.latest.copy())
