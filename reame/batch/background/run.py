"""One batch, from its input to its output files. It may be cut short anywhere, and is then run again."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from reame.batch import openai_format
from reame.batch.answer_log import Erased, open_answer_log, remove_answer_log
from reame.batch.background.records import CONTENT, FILE, cache_tag, file_record, with_facts, with_status
from reame.batch.job import Job
from reame.batch.local import EngineWorker, Stopped
from reame.batch.plan import JobPlan, RowRequest, planning
from reame.batch.store import JobRecord, JobStore, read_tags
from reame.config.private_files import open_private
from reame.files.inputs import read_json_lines
from reame.files.outputs.text import json_line
from reame.files.rows import Json
from reame.memory.ownership import digest
from reame.protocol.requests import Defaults

# Each report of the counts is synced to disk.
_REPORT_SECONDS = 1


class BatchRun:
    """Its caller has claimed the batch."""

    def __init__(self, store: JobStore, batch: JobRecord, worker: EngineWorker, defaults: Defaults) -> None:
        self._store = store
        self._batch = batch
        self._worker = worker
        self._defaults = defaults
        self._folder = store.folder(batch.id)
        self._leaving = False

    def complete(self) -> None:
        """Raises Stopped when the server is leaving, and Erased when the batch is gone."""
        with planning(self._entries()) as plan:
            self._change(self._begun)
            with open_answer_log(self._folder, self._batch.facts["model_key"]) as answer_log:
                job = Job(plan, answer_log)
                self._compute(job)
                files = self._write_files(plan, job)
        self._change(lambda batch: with_status(batch, _ending(batch), request_counts=_counts(job), **files))
        clear(self._folder)

    def fail(self, code: str, message: str) -> None:
        errors = {"object": "list", "data": [{"code": code, "message": message}]}
        self._change(lambda batch: with_status(batch, "failed", errors=errors))
        clear(self._folder)

    def interrupt(self, *, leaving: bool) -> None:
        """From any thread: for a cancellation, or because the server is `leaving`."""
        self._leaving |= leaving
        self._worker.stop()

    def _entries(self) -> Iterator[RowRequest]:
        facts = self._batch.facts
        defaults = {"temperature": self._defaults.temperature or 0.0, "user": facts["input_file_id"]}
        sources = (cache_tag(facts["input_file_id"]),)
        rows = read_json_lines(self._folder / CONTENT)
        for entry in openai_format.entries(rows, defaults, [facts["endpoint"]]):
            if self._leaving:
                raise Stopped
            yield replace(entry, sources=sources)

    def _begun(self, batch: JobRecord) -> JobRecord:
        if _is_cancelled(batch):  # Any model may wind it up, with the answers of the one that ran it.
            return batch
        begun = with_status(batch, "in_progress") if batch.facts["status"] == "validating" else batch
        return with_facts(begun, model_key=self._worker.model)

    def _compute(self, job: Job) -> None:
        self._report(job)
        reported_at = time.monotonic()
        with suppress(Stopped), closing(job.run(self._worker)) as answers:
            while not _is_cancelled(self._batch) and next(answers, None):
                if time.monotonic() - reported_at >= _REPORT_SECONDS:
                    self._report(job)
                    reported_at = time.monotonic()
        self._report(job)
        if job.requests_left and self._leaving:
            raise Stopped

    def _report(self, job: Job) -> None:
        self._change(lambda batch: with_facts(batch, request_counts=_counts(job)))

    def _write_files(self, plan: JobPlan, job: Job) -> dict[str, str]:
        """Their ids follow from the batch's, so that writing them again leaves no others behind."""
        batch, tags = self._batch, read_tags(self._folder)
        ids, contents = {}, {}
        with ExitStack() as stack:
            for _, line, _ in openai_format.responses(plan, job, self._defaults):
                if (kind := "error" if line["error"] else "output") not in contents:
                    file_id = ids[f"{kind}_file_id"] = FILE + digest(batch.id, kind)[:16].hex()
                    file = file_record(file_id, batch.tenant, f"{batch.id}_{kind}.jsonl", "batch_output")
                    folder = stack.enter_context(self._store.creating(file, tags, source=batch.id))
                    contents[kind] = stack.enter_context(open_private(folder / CONTENT))
                contents[kind].write(json_line(line).encode(errors="backslashreplace"))
        return ids

    def _change(self, change: Callable[[JobRecord], JobRecord]) -> None:
        if (batch := self._store.update(self._batch.id, change)) is None:
            raise Erased
        self._batch = batch


def clear(folder: Path) -> None:
    """Once a batch has ended only its files hold text, so that deleting them leaves none."""
    remove_answer_log(folder)
    (folder / CONTENT).unlink(missing_ok=True)


def _is_cancelled(batch: JobRecord) -> bool:
    return bool(batch.facts["status"] == "cancelling")


def _ending(batch: JobRecord) -> str:
    return "cancelled" if _is_cancelled(batch) else "completed"


def _counts(job: Job) -> Json:
    return {"total": job.rows, "completed": job.answered, "failed": job.failed}
