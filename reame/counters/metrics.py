"""The engine's statistics and the server's counts, for Prometheus."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from reame.counters.accounts import Accounts
from reame.counters.stats import Stats
from reame.errors import GenerationError

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_GAUGES = {
    "requests_running": "Requests that the model is working on.",
    "requests_waiting": "Requests that wait for their turn.",
    "cells_used": "KV cells in use.",
    "cells_total": "KV cells in the budget.",
    "draft_tokens": "Drafted tokens that the controller chose for the latest pass.",
    "ram_cache_bytes": "The size of the cache in RAM.",
    "disk_cache_bytes": "The size of the cache on disk.",
}
_COUNTERS = {
    "tokens_computed": "Prompt tokens that were computed.",
    "tokens_cached": "Prompt tokens that were reused.",
    "tokens_generated": "Tokens that were generated.",
    "replays": "Requests that were answered from a stored reply.",
    "preemptions": "Times that a request gave up its KV cells to resume later.",
}
_BY_TENANT = {
    "requests": "Requests that were admitted.",
    "refused": "Requests that found the queue full.",
    "queued": "Generations that are running or waiting.",
    "prompt_tokens": "Prompt tokens, computed or reused.",
    "cached_tokens": "Prompt tokens that were reused.",
    "completion_tokens": "Tokens in answers.",
}

# From a stored reply to a long document behind a full queue.
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)


class Metrics:
    def __init__(self, read_stats: Callable[[], Stats], finish_reasons: Iterable[str]) -> None:
        self.accounts = Accounts()
        self._registry = CollectorRegistry()
        self._registry.register(_StatsCollector(read_stats))
        self._registry.register(_AccountsCollector(self.accounts))
        ProcessCollector(registry=self._registry)
        self._requests = Counter(
            "reame_requests", "Generations, by how they ended.", ["outcome"], registry=self._registry
        )
        for outcome in (*finish_reasons, "failed"):
            self._requests.labels(outcome)  # A series that starts at zero has a rate from its first event.
        self.first_token = Histogram(
            "reame_time_to_first_token_seconds",
            "From a request's admission to its first token, with its time in the queue.",
            buckets=_SECONDS,
            registry=self._registry,
        )

    def count(self, reason: str) -> None:
        self._requests.labels(reason).inc()

    def counting_failure(self) -> AbstractContextManager[None]:
        return self._requests.labels("failed").count_exceptions(GenerationError)

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _StatsCollector(Collector):
    def __init__(self, read_stats: Callable[[], Stats]) -> None:
        self._read_stats = read_stats

    def collect(self) -> Iterator[Metric]:
        stats = self._read_stats()
        for name, meaning in _GAUGES.items():
            yield GaugeMetricFamily(f"reame_{name}", meaning, getattr(stats, name))
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"reame_{name}", meaning, getattr(stats, name))
        drafted = CounterMetricFamily("reame_tokens_drafted", "Tokens that were drafted.", labels=["source"])
        accepted = CounterMetricFamily(
            "reame_tokens_accepted", "Drafted tokens that were accepted.", labels=["source"]
        )
        for source, count in stats.drafts.items():
            drafted.add_metric([source], count.drafted)
            accepted.add_metric([source], count.accepted)
        yield from (drafted, accepted)


class _AccountsCollector(Collector):
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts

    def collect(self) -> Iterator[Metric]:
        accounts = self._accounts.all()
        for name, meaning in _BY_TENANT.items():
            kind = GaugeMetricFamily if name == "queued" else CounterMetricFamily
            family = kind(f"reame_tenant_{name}", meaning, labels=["tenant"])
            for tenant, account in accounts.items():
                family.add_metric([tenant], getattr(account, name))
            yield family
