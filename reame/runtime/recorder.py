"""What a finished request leaves behind: counts, archived text and a stored reply."""

from collections.abc import Sequence

from reame._native import Tally
from reame.counters.activity import RequestCost
from reame.counters.counters import Counters
from reame.counters.savings import Savings
from reame.memory.memory import Memory
from reame.memory.text.replies import StoredReply
from reame.reply import Reply, Timings
from reame.runtime.replay import to_stored
from reame.runtime.rows import Rows
from reame.runtime.submission import Submission


class Recorder:
    def __init__(self, memory: Memory, *, archives: bool) -> None:
        self._memory = memory
        self._archives = archives
        self.counters = Counters()

    def drafted(self, tally: Tally) -> None:
        for source, count in tally.drafts.items():
            self.counters.add_drafts(source, count.drafted, count.accepted)

    def computed(self, submission: Submission, reply: Reply, replay_key: bytes | None) -> None:
        timings = reply.timings
        self.counters.add(
            tokens_computed=timings.prompt_n,
            tokens_cached=timings.cache_n,
            tokens_generated=timings.predicted_n,
        )
        savings = Savings(
            requests=1,
            prompt_tokens=reply.usage.prompt_tokens,
            cached_tokens=timings.cache_n,
            computed_tokens=timings.prompt_n,
            computed_seconds=timings.prompt_ms / 1000,
        )
        if not submission.idle:
            self.counters.add_request(submission.options.tenant, _cost_of(timings), savings)
            if (shared := self._memory.tiers.shared) and timings.prompt_n >= timings.cache_n:
                shared.costs.computed(timings.prompt_n, savings.computed_seconds)  # Not mostly a wait for it.
        if (access := submission.access) is None:
            return
        memory, origin = self._memory, access.origin
        self._claim_blocks(submission, reply.tokens)
        if not (reply.tokens or replay_key) or reply.finish_reason == "cancelled":
            return
        if self._archives and reply.tokens:
            memory.tries.add(access, submission.prompt.tokens, reply.tokens)
        if replay_key:
            stored = to_stored(reply)
            memory.tiers.remember(access, lambda store: store.replies.put(replay_key, stored, origin))
            memory.tiers.in_fleet(access, lambda shared: shared.texts.put_reply(origin, replay_key, stored))
        memory.tiers.in_index(access, lambda store: store.usage.add(origin, savings))

    def read(self, rows: Rows) -> None:
        tallies = [event.tally for event in rows.finished.values()]
        self.counters.add(
            tokens_computed=sum(tally.computed for tally in tallies),
            tokens_cached=sum(tally.cached for tally in tallies),
        )
        if rows.prefix:
            self._memory.blocks.claim(rows.access, rows.prefix)

    def replayed(self, submission: Submission, stored: StoredReply, replay_key: bytes) -> None:
        self.counters.add(replays=1, tokens_cached=len(submission.prompt.tokens))
        self.shared(submission, stored.tokens, replay_key)
        savings = Savings(requests=1, replays=1, replayed_seconds=stored.seconds)
        cost = RequestCost(restored=len(submission.prompt.tokens) + len(stored.tokens))
        self.counters.add_request(submission.options.tenant, cost, savings)
        if access := submission.access:
            origin = access.origin
            self._memory.tiers.in_index(access, lambda store: store.usage.add(origin, savings))

    def shared(self, submission: Submission, generated: Sequence[int], replay_key: bytes) -> None:
        """This request's text is all that an identical one left, so its tag goes on all of that."""
        if access := submission.access:
            memory, origin = self._memory, access.origin
            self._claim_blocks(submission, generated)
            memory.tries.claim(access, submission.prompt.tokens, generated)
            memory.tiers.annotate(access, lambda store: store.replies.touch([replay_key], origin, hit=True))

    def _claim_blocks(self, submission: Submission, generated: Sequence[int]) -> None:
        if submission.access:  # Neither labels nor the last token of an answer leave KV behind.
            computed = () if submission.options.labels else generated[:-1]
            self._memory.blocks.claim(submission.access, [*submission.prompt.tokens, *computed])


def _cost_of(timings: Timings) -> RequestCost:
    drafted = min(timings.draft_n_accepted, timings.predicted_n)  # A stop may cut a draft short.
    return RequestCost(
        seconds=timings.seconds,
        computed=timings.prompt_n,
        restored=timings.cache_n,
        decoded=timings.predicted_n - drafted,
        drafted=drafted,
    )
