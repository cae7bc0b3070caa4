"""What each tenant has used since the server started."""

import threading
from dataclasses import dataclass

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


class Accounts:
    def __init__(self) -> None:
        self._by_tenant: dict[str, Account] = {}

    def of(self, tenant: str) -> Account:
        return self._by_tenant.setdefault(tenant, Account())

    def all(self) -> dict[str, Account]:
        return self._by_tenant.copy()  # Metrics are read on another thread.
