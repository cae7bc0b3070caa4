"""Computes those of a plan's requests that have no stored answer yet."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing

from reame.batch.answer_log import AnswerLog
from reame.batch.plan import JobPlan, Planned
from reame.batch.work import Answer, Answerer


class Job:
    def __init__(self, plan: JobPlan, answer_log: AnswerLog) -> None:
        self._plan = plan
        self._answer_log = answer_log
        answer_log.note_sources(plan.sources())
        self.rows = len(plan)
        self.answered = 0
        self.failed = 0
        self.requests_left = 0
        """Fewer than the rows that are left, if some of those are alike."""
        for key, rows in plan.row_counts():
            if key is None:
                self.failed += rows
            elif answer_log.get(key):
                self.answered += rows
            else:
                self.requests_left += 1

    @property
    def done(self) -> int:
        return self.answered + self.failed

    def run(self, worker: Answerer) -> Generator[Answer, None, None]:
        """Yields each new answer once it is stored. Close the generator to stop."""
        missing = (request for request in self._plan.requests() if not self._answer_log.get(request.key))
        with closing(worker.compute(missing)) as answers:
            before = time.monotonic()
            for request, answer in answers:
                now = time.monotonic()
                self._answer_log.put(request, answer, now - before)
                before = now
                self.requests_left -= 1
                if answer.error:
                    self.failed += self._plan.rows_of(request.key)
                else:
                    self.answered += self._plan.rows_of(request.key)
                yield answer

    def outcomes(self) -> Iterator[tuple[Planned, Answer | None]]:
        """Every row, in the order of the input."""
        for row in self._plan:
            yield row, self._answer_log.get(row.key) if row.key else None
        self._answer_log.check_whole()

    def seconds_a_request(self) -> float:
        """In whichever run they were computed."""
        total = count = 0.0
        for key, _ in self._plan.row_counts():
            if key:
                total, count = total + self._answer_log.seconds(key), count + 1
        return total / (count or 1)
