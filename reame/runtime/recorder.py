"""What a finished request leaves behind: counts, archived text and a stored reply."""

import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from reame._native import Tally
from reame.memory.index.usage import Savings
from reame.memory.memory import Memory
from reame.memory.text.replies import StoredReply
from reame.reply import Reply
from reame.runtime.activity import Activity, Work
from reame.runtime.replay import to_stored
from reame.runtime.stats import DraftStats
from reame.runtime.submission import Submission


class Recorder:
    def __init__(self, memory: Memory, *, archives: bool) -> None:
        self._memory = memory
        self._archives = archives
        self._counts: Counter[str] = Counter()
        self._drafts: dict[str, DraftStats] = {}
        self._activity: defaultdict[str, Activity] = defaultdict(Activity)
        self._lock = threading.Lock()

    def counts(self) -> Counter[str]:
        with self._lock:
            return self._counts.copy()

    def drafts(self) -> dict[str, DraftStats]:
        with self._lock:
            return dict(self._drafts)

    def activity(self, tenant: str) -> Activity:
        with self._lock:
            found = self._activity[tenant]
            return replace(found, latest=found.latest.copy())

    def drafted(self, tally: Tally) -> None:
        with self._lock:
            for source, count in tally.drafts.items():
                drafted, accepted = self._drafts.get(source, (0, 0))
                self._drafts[source] = DraftStats(drafted + count.drafted, accepted + count.accepted)

    def computed(self, submission: Submission, reply: Reply, replay_key: bytes | None) -> None:
        timings = reply.timings
        self._count(
            computed=timings.prompt_n,
            cached=timings.cache_n,
            generated=timings.predicted_n,
        )
        savings = Savings(
            requests=1,
            prompt_tokens=reply.usage.prompt_tokens,
            cached_tokens=timings.cache_n,
            computed_tokens=timings.prompt_n,
            computed_seconds=timings.prompt_ms / 1000,
        )
        if not submission.idle:
            self._note(submission, Work.of(timings), savings)
            if (shared := self._memory.tiers.shared) and timings.prompt_n >= timings.cache_n:
                shared.costs.computed(timings.prompt_n, savings.computed_seconds)  # Not mostly a wait for it.
        if (access := submission.access) is None:
            return
        memory, origin = self._memory, access.origin
        self._claim_blocks(submission, reply.tokens)
        if not reply.tokens or reply.finish_reason == "cancelled":
            return
        if self._archives:
            memory.tries.add(access, submission.prompt.tokens, reply.tokens)
        if replay_key:
            stored = to_stored(reply)
            memory.tiers.remember(access, lambda store: store.replies.put(replay_key, stored, origin))
            memory.tiers.in_fleet(access, lambda shared: shared.texts.put_reply(origin, replay_key, stored))
        memory.tiers.on_disk(access, lambda store: store.usage.add(origin, savings))

    def replayed(self, submission: Submission, stored: StoredReply, replay_key: bytes) -> None:
        self._count(replays=1, cached=len(submission.prompt.tokens))
        self.shared(submission, stored.tokens, replay_key)
        savings = Savings(requests=1, replays=1, replayed_seconds=stored.seconds)
        self._note(submission, Work(restored=len(submission.prompt.tokens) + len(stored.tokens)), savings)
        if access := submission.access:
            origin = access.origin
            self._memory.tiers.on_disk(access, lambda store: store.usage.add(origin, savings))

    def shared(self, submission: Submission, generated: Sequence[int], replay_key: bytes) -> None:
        """This request's text is all that an identical one left, so its tag goes on all of that."""
        if access := submission.access:
            memory, origin = self._memory, access.origin
            self._claim_blocks(submission, generated)
            memory.tries.claim(access, submission.prompt.tokens, generated)
            memory.tiers.annotate(access, lambda store: store.replies.touch([replay_key], origin, hit=True))

    def _claim_blocks(self, submission: Submission, generated: Sequence[int]) -> None:
        if submission.access:  # The last token of an answer does not go through the model.
            self._memory.blocks.claim(submission.access, [*submission.prompt.tokens, *generated[:-1]])

    def _note(self, submission: Submission, work: Work, savings: Savings) -> None:
        with self._lock:
            self._activity[submission.options.tenant].add(work, savings)

    def _count(self, **counts: int) -> None:
        with self._lock:
            self._counts.update(counts)
