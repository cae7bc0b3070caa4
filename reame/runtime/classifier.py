"""Runs requests with labels. The first with a new prompt waits while the model's bias is measured."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import cast

from reame import _native
from reame.decide.labels import Bias, Choice, LabelTree
from reame.errors import ReameError
from reame.generation import Generation
from reame.memory.tiers import CacheAccess, Tiers
from reame.reply import Piece, Reply
from reame.request import labels
from reame.request.length_limit import LengthLimit
from reame.request.messages import Conversation, Message
from reame.request.options import Options
from reame.request.prompts import Encoded, Encoder, ReadPrompt
from reame.runtime.computation import Listener, Outcome, free_of_cost
from reame.runtime.runner import Runner
from reame.runtime.submission import Group, Submission

_MOST_KEPT = 64
# The options that the probes have in common with their request.
_SHARED = ("labels", "label_template", "system", "chat_template_kwargs", "tenant", "service_tier", "store")


@dataclass(frozen=True)
class _Setting:
    """What stands around the text that is labelled."""

    messages: tuple[Message, ...] | None
    """Those before it. None is a raw prompt."""
    template: str | None
    """None if the text cannot be told from the rest, so that the bias cannot be measured."""
    space: str = " "
    listed: tuple[tuple[str, str], ...] = ()
    """Each label and its spelling, if the prompt lists them itself."""

    def around(self, text: str) -> ReadPrompt:
        filled = (self.template or "").replace(labels.INPUT, text)
        if self.messages is None:
            return filled.rstrip(" ") or "\n"
        return Conversation([*self.messages, Message("user", filled)])


class Classifier:
    """Any thread may call it."""

    def __init__(self, encoder: Encoder, runner: Runner, tiers: Tiers, limit: LengthLimit) -> None:
        self._encoder = encoder
        self._runner = runner
        self._tiers = tiers
        self._limit = limit
        self._kept: OrderedDict[Hashable, tuple[LabelTree, Generation | None]] = OrderedDict()
        self._lock = threading.Lock()

    def forget(self) -> None:
        """Labels and their prompt may hold a user's text."""
        self._kept = OrderedDict()

    def submit(self, prompt: ReadPrompt, submission: Submission, root: bytes) -> Generation:
        tree, measuring = self._prepared(prompt, submission, root)
        if measuring is None:
            return self._runner.submit(_choosing(submission, tree, None))
        return self._after(measuring, submission, tree)

    def _prepared(
        self, prompt: ReadPrompt, submission: Submission, root: bytes
    ) -> tuple[LabelTree, Generation | None]:
        options = Options().model_copy(update={name: getattr(submission.options, name) for name in _SHARED})
        setting = self._setting(prompt, submission)
        key = (root, setting, options.model_dump_json(), submission.access is None)
        with self._lock:
            kept = self._kept
            tree, measuring = kept.get(key) or (self._tree(setting, options), None)
            self._limit.check(prompt, len(submission.prompt.tokens) + tree.depth)
            if tree.corrected and (measuring is None or measuring.failed):
                probes = [self._encoder.encode(setting.around(text), options) for text in tree.probes]
                self._limit.check(prompt, max(len(probe.tokens) for probe in probes) + tree.depth)
                measuring = self._runner.submit(_measuring(probes, options, submission.access, tree))
            kept[key] = tree, measuring
            kept.move_to_end(key)
            if len(kept) > _MOST_KEPT:
                kept.popitem(last=False)
        return tree, measuring

    def _setting(self, prompt: ReadPrompt, submission: Submission) -> _Setting:
        options = submission.options
        if isinstance(prompt, Conversation):
            fixed = labels.fixed_messages(prompt, options.labels)
            return _Setting(tuple(fixed), options.label_template or labels.INPUT)
        text = self._encoder.tokenizer.decode(submission.prompt.tokens).decode(errors="replace")
        listed = labels.spellings_in(text, options.labels) or {}
        template = options.label_template or (None if listed else labels.template_of(text))
        return _Setting(None, template, " " if text[-1:].strip() else "", tuple(listed.items()))

    def _tree(self, setting: _Setting, options: Options) -> LabelTree:
        return LabelTree(
            dict(setting.listed) or labels.spellings(options.labels),
            {} if setting.messages is None else labels.topics(options.labels),
            self._encoder.tokenizer,
            space=setting.space,
            corrected=setting.template is not None,
        )

    def _after(self, measuring: Generation, submission: Submission, tree: LabelTree) -> Generation:
        """Stands in for a request that starts once `measuring` has ended."""
        listener, access = Listener(submission), submission.access
        started: Future[Generation] = Future()

        def end(outcome: Outcome) -> None:
            if access:
                self._tiers.leave(access)
            listener.end(outcome.piece if isinstance(outcome, Reply) else Piece(), outcome)

        def start(measured: Outcome) -> None:
            if not started.set_running_or_notify_cancel():
                return
            try:
                if isinstance(measured, ReameError):
                    raise measured
                assert measured.logprobs is not None
                choosing = _choosing(submission, tree, measured.logprobs.values.tolist())
                started.set_result(self._runner.submit(replace(choosing, on_end=lambda _: None)))
            except ReameError as error:
                end(error)
            else:
                started.result().when_done(end)

        def note(future: Future[Generation]) -> None:
            if future.cancelled():
                end(Reply.of(Piece(), (), "cancelled", *free_of_cost(submission, 0)))

        def cancel() -> None:
            if not started.cancel():
                started.add_done_callback(lambda future: future.result().cancel())

        if access:
            self._tiers.enter(access)  # An erasure while it waits is meant for it too.
        started.add_done_callback(note)
        measuring.when_done(start)
        return Generation(listener.feed, cancel)


def _choosing(submission: Submission, tree: LabelTree, bias: Sequence[float] | None) -> Submission:
    search = tree.search(bias)
    member = _searching(submission, search, submission.group or Group(len(submission.prompt.tokens)))
    return replace(submission, members=[member], decision=Choice(tree, search))


def _measuring(
    probes: Sequence[Encoded], options: Options, access: CacheAccess | None, tree: LabelTree
) -> Submission:
    """It is stored like any reply, and so computed once."""
    whole = Submission(
        prompt=probes[0], options=options, max_tokens=0, access=access and CacheAccess(access.origin)
    )
    group = Group(len(probes[0].tokens))
    members = [_searching(replace(whole, prompt=probe), tree.survey(), group) for probe in probes]
    surveys = [cast(_native.LabelSearch, member.search) for member in members]
    return replace(whole, members=members, decision=Bias(tree, surveys))


def _searching(submission: Submission, search: _native.LabelSearch, group: Group) -> Submission:
    return replace(submission, max_tokens=0, stream=False, search=search, group=group)
