"""Lets a tenant's generations in while its queue has room, and counts what they use."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.types import Scope

from reame.counters.accounts import Account
from reame.counters.metrics import Metrics
from reame.protocol.failures import QueueFull, too_many_generations
from reame.reply import Reply
from reame.server.auth import caller_of
from reame.server.request_log import log_fields_of


class Admission:
    """Its state belongs to the event loop's thread."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    @contextmanager
    def admit(self, scope: Scope, generations: int = 1) -> Iterator["RequestMeter"]:
        """Holds places in the caller's queue until the block ends, or raises QueueFull."""
        caller = caller_of(scope)
        account = self._metrics.accounts.of(caller.tenant)
        if generations > caller.max_queue:
            raise too_many_generations(generations, caller.max_queue)
        if account.queued + generations > caller.max_queue:
            account.refused += 1
            raise QueueFull(
                f"The queue is full: {account.queued} generations are running or waiting, "
                f"and it holds {caller.max_queue} (max_queue). Try again shortly."
            )
        account.requests += 1
        account.queued += generations
        meter = RequestMeter(account, self._metrics)
        try:
            yield meter
        finally:
            account.queued -= generations
            log_fields_of(scope).update(meter.log_fields())


class RequestMeter:
    """Counts what one admitted request uses."""

    def __init__(self, account: Account, metrics: Metrics) -> None:
        self._account = account
        self._metrics = metrics
        self._admitted_at = time.monotonic()
        self._wait: float | None = None
        self._used = Account()
        self._endings: set[str] = set()

    def first_token(self) -> None:
        """Call it as a stream's text comes. Only the first call counts."""
        self._note_wait(time.monotonic() - self._admitted_at)

    def record(self, reply: Reply, *, counts_prompt: bool = True) -> None:
        """Call it once for each reply. Of the choices that share a prompt, only one counts it."""
        self._metrics.count(reply.finish_reason)
        self._endings.add(reply.finish_reason)
        usage = reply.usage
        prompt = (usage.prompt_tokens, usage.cached_tokens) if counts_prompt else (0, 0)
        self.spend(*prompt, usage.completion_tokens)
        if usage.completion_tokens:  # Unstreamed, its first token came when its generating began.
            self._note_wait(max(0, time.monotonic() - self._admitted_at - reply.timings.predicted_ms / 1000))

    def spend(self, prompt_tokens: int, cached_tokens: int = 0, completion_tokens: int = 0) -> None:
        """Counts work that gives no reply, such as warming or embedding."""
        for account in (self._account, self._used):
            account.spend(prompt_tokens, cached_tokens, completion_tokens)

    def log_fields(self) -> dict[str, object]:
        used = self._used
        fields: dict[str, object] = {}
        if used.prompt_tokens:
            fields.update(
                prompt=used.prompt_tokens, cached=used.cached_tokens, generated=used.completion_tokens
            )
        if self._endings:
            fields["finish"] = ",".join(sorted(self._endings))
        if self._wait is not None:
            fields["first_token_ms"] = round(1000 * self._wait)
        return fields

    def _note_wait(self, seconds: float) -> None:
        if self._wait is None:
            self._wait = seconds
            self._metrics.first_token.observe(seconds)
