"""The caller's handle on a task."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from typing_extensions import Unpack

from reame.answer import Answer
from reame.errors import GenerationError, ReameError, RequestError
from reame.generation import Feed, Generation
from reame.reply import Piece, Reply
from reame.request.options import Options
from reame.tasks.answering import Answering, cancelled_reply
from reame.tasks.cache import FITTED
from reame.tasks.cancellation import Cancellation
from reame.tasks.definition import AnswerKeywords
from reame.tasks.examples import GivenExample, StoredExample, Tags, Taught, read_ids, read_task_text
from reame.tasks.fitting import Fit
from reame.tasks.learner import Learner
from reame.tasks.report import Report, Summary
from reame.tasks.stored import Snapshot
from reame.tasks.tags import tags_covering

log = logging.getLogger("reame")

Result = TypeVar("Result")

# `map` takes so many texts at a time, and for each lot looks whether the task has changed.
_LOT = 256


class Task:
    """`engine.tasks.open` gives one. Any thread may use it."""

    def __init__(self, learner: Learner, engine: object) -> None:
        self.name = learner.stored.name
        self._learner = learner
        self._engine = engine  # It would close under the task if it were collected.

    @property
    def version(self) -> str:
        """Changes with whatever shapes the answers, apart from the model."""
        return self._learner.stored.revision()[0]

    def teach(
        self, examples: Iterable[GivenExample], *, user: Tags = None, teacher: bool = False, fit: bool = True
    ) -> Taught:
        """Stores (text, values) pairs, and returns once answers follow them.

        `user` is the source tag by which they can be forgotten; a third item in a pair adds its own. With
        `teacher` they are model-labelled. Without `fit`, they are fitted when the task is next asked.
        """
        return self._teach(examples, user, teacher, fit, Cancellation())

    def answer(self, text: str, **options: Unpack[AnswerKeywords]) -> Answer:
        return _answer(self._reply(read_task_text(text, "The text"), self._parse(options), Cancellation()))

    def submit(self, text: str, **options: Unpack[AnswerKeywords]) -> Generation:
        """As `answer`, but it returns at once. The reply's `answer` is what that would give."""
        text, parsed = read_task_text(text, "The text"), self._parse(options)
        feed, stop = Feed(), Cancellation()

        def run() -> None:
            try:
                reply = self._reply(text, parsed, stop)
                feed.write(reply.piece, reply)
            except ReameError as error:
                feed.write(Piece(), cancelled_reply() if stop.cancelled else error)
            except Exception:
                log.exception("A task could not answer.")
                feed.write(Piece(), GenerationError("The task failed unexpectedly. The log has the details."))

        threading.Thread(target=run, name="reame-answer", daemon=True).start()
        return Generation(feed, stop.cancel, self._engine)

    def map(self, texts: Iterable[str], **options: Unpack[AnswerKeywords]) -> Iterator[Answer]:
        """The answers to many texts, in order, computed in shared batches."""
        return self._map(_several(texts), self._parse(options), Cancellation())

    def report(self) -> Report:
        return self._learner.current(Cancellation()).report

    def summary(self) -> Summary:
        """What is stored, with the last report. It fits nothing."""
        self._learner.history.flush()
        return self._learner.stored.summary()

    def examples(self, *, after: str | None = None, limit: int = -1) -> list[StoredExample]:
        return self._learner.stored.examples(after=after, limit=limit)

    def remove(self, ids: Iterable[str]) -> None:
        """Removes examples by their ids, with their states and all that was fitted from them."""
        tags = tags_covering(self.name, ids := read_ids(ids))
        self._learner.runtime.maintenance.drop_cached(tags, self._learner.cache.tenant)
        self._learner.stored.remove(ids)
        self._learner.history.flush()  # Forgetting the task's own tag would discard it.
        for tag in tags:
            self._learner.runtime.forget(tag, self._learner.cache.tenant)

    def snapshot(self) -> Snapshot:
        """For `engine.tasks.scratch`, in this process or another."""
        return self._learner.stored.snapshot()

    async def ateach(
        self, examples: Iterable[GivenExample], *, user: Tags = None, teacher: bool = False, fit: bool = True
    ) -> Taught:
        return await _off_the_loop(lambda stop: self._teach(examples, user, teacher, fit, stop))

    async def aanswer(self, text: str, **options: Unpack[AnswerKeywords]) -> Answer:
        with self.submit(text, **options) as generation:
            return _answer(await generation)

    async def amap(self, texts: Iterable[str], **options: Unpack[AnswerKeywords]) -> AsyncIterator[Answer]:
        texts, parsed = iter(_several(texts)), self._parse(options)
        while lot := [*islice(texts, _LOT // 4)]:
            for answer in await _off_the_loop(lambda stop: [*self._map(lot, parsed, stop)]):
                yield answer

    async def areport(self) -> Report:
        return (await _off_the_loop(self._learner.current)).report

    def _teach(
        self, examples: Iterable[GivenExample], user: Tags, teacher: bool, fit: bool, stop: Cancellation
    ) -> Taught:
        self._learner.runtime.memory.obey_erasures()  # Or an earlier one could take what is taught now.
        with self._learner.teaching():
            taught = self._learner.stored.add(examples, user=user, teacher=teacher)
            if taught.corrected or taught.unchanged:
                self._learner.claim(taught.ids)
            if not fit:
                return taught
            report = self._learner.current(stop).report
        numbers = {example: number for number, example in enumerate(taught.ids, start=1)}
        doubts = [f"Example {numbers[d.example]}: {d.message}" for d in report.doubts if d.example in numbers]
        problems = [field.problem for field in report.fields.values() if field.problem]
        return replace(taught, notes=(*problems, *doubts))

    def _reply(self, text: str, options: Options, stop: Cancellation) -> Reply:
        [reply] = self._replies([text], options, stop, alone=True)
        _refuse_if_all([field.problem for field in _answer(reply).fields.values()])
        return reply

    def _map(self, texts: Iterable[str], options: Options, stop: Cancellation) -> Iterator[Answer]:
        checked = (read_task_text(text, f"Text {number}") for number, text in enumerate(texts, start=1))
        while lot := [*islice(checked, _LOT)]:
            with closing(self._replies(lot, options, stop, alone=False)) as replies:
                yield from map(_answer, replies)

    def _replies(
        self, texts: list[str], options: Options, stop: Cancellation, *, alone: bool
    ) -> Generator[Reply, None, None]:
        self._learner.runtime.memory.obey_erasures()
        # The access comes before the fit, so that no erasure of that is missed.
        with self._learner.cache.access(FITTED) as access:
            access.ram_only, access.is_row = not options.store, not alone
            hurry = options.service_tier != "flex"
            fit = self._learner.current(stop, hurry=hurry, stand_in_for=texts[0] if hurry and alone else None)
            self._check_answerable(fit)
            yield from Answering(self._learner, fit, access, options, stop).replies(texts)

    def _check_answerable(self, fit: Fit) -> None:
        if not fit.report.fields:
            message = f"The task {self.name!r} has no examples and no schema. Teach it, or give it a schema."
            raise RequestError(message, "task", "task_not_ready")
        _refuse_if_all([field.problem for field in fit.report.fields.values()])

    def _parse(self, options: Mapping[str, object]) -> Options:
        for name, value in options.items():
            if value is not None and name not in AnswerKeywords.__annotations__:
                raise RequestError(f"Invalid {name}: it has no bearing on a task's answer.", name)
        return Options.parse({**options, "tenant": self._learner.cache.tenant})


def _answer(reply: Reply) -> Answer:
    assert reply.answer is not None
    return reply.answer


def _several(texts: Iterable[str]) -> Iterable[str]:
    if isinstance(texts, str):
        raise RequestError("The texts must be a list. One text goes to answer().", "texts")
    return texts


def _refuse_if_all(problems: list[str | None]) -> None:
    if all(problems):
        raise RequestError(" ".join(dict.fromkeys(map(str, problems))), "task", "task_not_ready")


async def _off_the_loop(work: Callable[[Cancellation], Result]) -> Result:
    """On a thread of its own: a fit may take minutes, and the loop's few threads have other work."""
    stop, pool = Cancellation(), ThreadPoolExecutor(1, "reame-task")
    try:
        return await asyncio.wrap_future(pool.submit(work, stop))
    finally:
        stop.cancel()
        pool.shutdown(wait=False)
