"""Files and batches as they are stored. Their facts are the fields of OpenAI's objects."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from reame.batch.store import JobRecord, JobStore
from reame.errors import RequestError, StorageError
from reame.protocol.batches import BatchObject, FileObject

FILE, BATCH = "file-", "batch_"
CONTENT = "content"
"""In a file's folder. A batch has its own link to its input, so that the file may be deleted."""

_UNFINISHED = ("validating", "in_progress", "cancelling")
_FOLDER_BYTES = 16 << 10  # With its record and its tags.


def find(store: JobStore, prefix: str, record_id: str, tenant: str) -> JobRecord:
    """Another tenant's is as good as absent."""
    record = store.read(record_id) if record_id.startswith(prefix) else None
    if record is None or record.tenant != tenant:
        raise missing(prefix)
    return record


def find_all(store: JobStore, prefix: str, tenant: str) -> list[JobRecord]:
    return [record for record in store.records(prefix) if record.tenant == tenant]


def size_of_all(store: JobStore, tenant: str) -> int:
    """In bytes. An input that a batch has a link to counts once."""
    sizes = {}
    for record in (*find_all(store, FILE, tenant), *find_all(store, BATCH, tenant)):
        with suppress(FileNotFoundError):
            content = (store.folder(record.id) / CONTENT).stat()
            sizes[content.st_ino] = content.st_size + _FOLDER_BYTES
    return sum(sizes.values())


def cache_tag(file_id: str) -> str:
    """That of all which a file's batches put in the cache. Forgetting its id would take their results too."""
    return f"cache:{file_id}"


def missing(prefix: str) -> RequestError:
    kind = prefix[:-1]
    return RequestError(f"There is no such {kind}, or it has been erased.", None, f"{kind}_not_found")


def file_record(file_id: str, tenant: str, filename: str, purpose: str) -> JobRecord:
    return JobRecord(id=file_id, tenant=tenant, facts={"filename": filename, "purpose": purpose})


def with_facts(batch: JobRecord, **facts: object) -> JobRecord:
    return replace(batch, facts=batch.facts | facts)


def with_status(batch: JobRecord, status: str, **facts: object) -> JobRecord:
    changed = with_facts(batch, status=status, **{f"{status}_at": int(time.time())}, **facts)
    return replace(changed, pending=status in _UNFINISHED)


def describe_file(store: JobStore, file: JobRecord) -> FileObject:
    with using_disk():
        size = (store.folder(file.id) / CONTENT).stat().st_size
    return FileObject(id=file.id, created_at=int(file.created_at), bytes=size, **file.facts)


def describe_batch(batch: JobRecord) -> BatchObject:
    shown = {name: value for name, value in batch.facts.items() if name != "model_key"}
    return BatchObject(id=batch.id, created_at=int(batch.created_at), **shown)


@contextmanager
def using_disk() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:  # It was erased a moment ago.
        raise missing(FILE) from None
    except OSError as error:
        raise StorageError(f"The disk failed: {error.strerror or error}.") from error
