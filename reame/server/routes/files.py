"""The routes under /v1/files."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Query, Request
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.responses import PlainTextResponse, StreamingResponse

from reame.batch.background.records import CONTENT, FILE, describe_file, find, find_all, using_disk
from reame.batch.background.runner import BatchRunner
from reame.batch.background.uploads import store_upload
from reame.errors import RequestError
from reame.protocol.batches import FileObject, FileQuery, Upload
from reame.protocol.pages import Page
from reame.protocol.replies import Deleted
from reame.protocol.wire import parse_fields
from reame.server.auth import Tenant
from reame.server.openapi import takes_form
from reame.server.router import new_router, stream_body
from reame.server.service import Service

# OpenAI's own limit, to which clients cut their batches.
_MOST_BYTES = 200 << 20
_CHUNK_BYTES = 1 << 16


def file_routes(service: Service, runner: BatchRunner) -> APIRouter:
    router, store = new_router("/v1/files"), runner.store

    @router.post("", openapi_extra=takes_form(Upload))
    async def upload_file(tenant: Tenant, request: Request) -> FileObject:
        """Takes a batch's input."""
        form = await _read_form(request)
        try:
            parse_fields(
                {name: value if isinstance(value, str) else "" for name, value in form.items()}, Upload
            )
            if not isinstance(upload := form["file"], UploadFile):
                raise RequestError("file: It must be a file, with a name.", "file")

            def keep() -> FileObject:
                runner.check_room(tenant, upload.size or 0)
                return describe_file(store, store_upload(store, upload.file, upload.filename or "", tenant))

            return await service.unless_stopped(service.storage.submit(tenant, keep))
        finally:
            await form.close()

    @router.get("")
    def list_files(query: Annotated[FileQuery, Query()], tenant: Tenant) -> Page[FileObject]:
        files = []
        for file in find_all(store, FILE, tenant):
            if query.purpose in (None, file.facts["purpose"]):
                with suppress(RequestError):  # It is being deleted.
                    files.append(describe_file(store, file))
        return query.page(files, lambda file: file)

    @router.get("/{file_id}")
    def retrieve_file(file_id: str, tenant: Tenant) -> FileObject:
        return describe_file(store, find(store, FILE, file_id, tenant))

    @router.get("/{file_id}/content", response_class=PlainTextResponse)
    def download_file(file_id: str, tenant: Tenant) -> StreamingResponse:
        with using_disk():
            content = (store.folder(find(store, FILE, file_id, tenant).id) / CONTENT).open("rb")
        # A browser must not take what a client uploaded for a page.
        headers = {"X-Content-Type-Options": "nosniff", "Content-Disposition": "attachment"}
        return StreamingResponse(_chunks(content), media_type="text/plain", headers=headers)

    @router.delete("/{file_id}")
    async def delete_file(file_id: str, tenant: Tenant) -> Deleted:
        with using_disk():
            await service.storage.run(tenant, lambda: runner.delete_file(find(store, FILE, file_id, tenant)))
        return Deleted(id=file_id, object="file")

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


def _chunks(content: BinaryIO) -> Iterator[bytes]:
    with content:
        yield from iter(lambda: content.read(_CHUNK_BYTES), b"")
