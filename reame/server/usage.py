"""What each tenant has used since the server started."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

_MEANINGS = {
    "requests": "Requests that were admitted.",
    "refused": "Requests that found the queue full.",
    "queued": "Generations that are running or waiting.",
    "prompt_tokens": "Prompt tokens, computed or reused.",
    "cached_tokens": "Prompt tokens that were reused.",
    "completion_tokens": "Tokens in answers.",
}
# Batches spend from threads of their own.
_SPENDING = threading.Lock()


@dataclass
class Account:
    requests: int = 0
    refused: int = 0
    queued: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0

    def spend(self, prompt_tokens: int, cached_tokens: int = 0, completion_tokens: int = 0) -> None:
        with _SPENDING:
            self.prompt_tokens += prompt_tokens
            self.cached_tokens += cached_tokens
            self.completion_tokens += completion_tokens


class Accounts(Collector):
    def __init__(self) -> None:
        self._by_tenant: dict[str, Account] = {}

    def of(self, tenant: str) -> Account:
        return self._by_tenant.setdefault(tenant, Account())

    def all(self) -> dict[str, Account]:
        return self._by_tenant.copy()  # Metrics are read on another thread.

    def collect(self) -> Iterator[Metric]:
        accounts = self.all()
        for name, meaning in _MEANINGS.items():
            kind = GaugeMetricFamily if name == "queued" else CounterMetricFamily
            family = kind(f"reame_tenant_{name}", meaning, labels=["tenant"])
            for tenant, account in accounts.items():
                family.add_metric([tenant], getattr(account, name))
            yield family
