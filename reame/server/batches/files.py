"""The routes under /v1/files."""

import secrets
import shutil
from collections.abc import Iterator
from functools import partial
from typing import Annotated, BinaryIO, ClassVar, Literal

from fastapi import APIRouter, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.responses import StreamingResponse

from reame.batch import openai_format
from reame.batch.store import JobRecord, JobStore, add_tags
from reame.config.private_files import open_private
from reame.errors import ConfigError, RequestError
from reame.files.inputs import json_lines
from reame.memory.ownership import hash_tag
from reame.protocol.exchange import Json
from reame.protocol.wire import WireObject, parse_fields, stream_body
from reame.server.auth import caller_of
from reame.server.batches.pages import Page
from reame.server.batches.records import CONTENT, FILE, describe_file, file_record, find, using_disk

# OpenAI's own limit, to which clients cut their batches.
_MOST_BYTES = 200 << 20
_CHUNK_BYTES = 1 << 16


class Upload(WireObject):
    file: Annotated[str, Field(json_schema_extra={"format": "binary"})]
    purpose: Literal["batch"]

    unsupported: ClassVar = {"expires_after[anchor]": (), "expires_after[seconds]": ()}


class FilePage(Page):
    limit: Annotated[int, Field(ge=1, le=10_000)] = 10_000
    purpose: str | None = None


def file_routes(store: JobStore) -> APIRouter:
    router = APIRouter(prefix="/v1/files")

    def own(file_id: str, request: Request) -> JobRecord:
        return find(store, FILE, file_id, caller_of(request.scope).tenant)

    @router.post("")
    async def upload(request: Request) -> Json:
        form = await _read_form(request)
        try:
            parse_fields(
                {name: value if isinstance(value, str) else "" for name, value in form.items()}, Upload
            )
            if not isinstance(file := form["file"], UploadFile):
                raise RequestError("file: It must be a file, with a name.", "file")
            return await run_in_threadpool(_keep, store, file, caller_of(request.scope).tenant)
        finally:
            await form.close()

    @router.get("")
    def list_files(request: Request) -> Json:
        page, tenant = parse_fields(request.query_params, FilePage), caller_of(request.scope).tenant
        files = [
            file
            for file in store.records(FILE)
            if file.tenant == tenant and page.purpose in (None, file.facts["purpose"])
        ]
        return page.of(files, partial(describe_file, store))

    @router.get("/{file_id}")
    def retrieve(file_id: str, request: Request) -> Json:
        return describe_file(store, own(file_id, request))

    @router.get("/{file_id}/content")
    def download(file_id: str, request: Request) -> StreamingResponse:
        with using_disk():
            content = (store.folder(own(file_id, request).id) / CONTENT).open("rb")
        # A browser must not take what a client uploaded for a page.
        headers = {"X-Content-Type-Options": "nosniff", "Content-Disposition": "attachment"}
        return StreamingResponse(_chunks(content), media_type="text/plain", headers=headers)

    @router.delete("/{file_id}")
    def delete(file_id: str, request: Request) -> Json:
        with using_disk():
            store.delete(own(file_id, request).id)
        return {"id": file_id, "object": "file", "deleted": True}

    return router


async def _read_form(request: Request) -> FormData:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise RequestError("Send the file as multipart/form-data, with the fields 'file' and 'purpose'.")
    parser = MultiPartParser(request.headers, stream_body(request, _MOST_BYTES), max_files=1, max_fields=8)
    try:
        with using_disk():
            return await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise RequestError(f"The form cannot be read: {getattr(error, 'message', error)}") from None


def _keep(store: JobStore, upload: UploadFile, tenant: str) -> Json:
    file = file_record(FILE + secrets.token_hex(16), tenant, upload.filename or "", "batch")
    with using_disk(), store.creating(file, [hash_tag(file.id)]) as folder:
        with open_private(folder / CONTENT) as content:
            shutil.copyfileobj(upload.file, content)
        try:
            add_tags(folder, map(hash_tag, openai_format.users(json_lines.read(folder / CONTENT))))
        except ConfigError as error:
            raise RequestError(f"file: {error}", "file") from None
    return describe_file(store, file)


def _chunks(content: BinaryIO) -> Iterator[bytes]:
    with content:
        yield from iter(lambda: content.read(_CHUNK_BYTES), b"")
