"""The requests and replies of /v1/files and /v1/batches."""

from typing import Annotated, ClassVar, Literal

from pydantic import MISSING, Field, field_validator

from reame.errors import RequestError
from reame.protocol.endpoints import ENDPOINTS
from reame.protocol.pages import PageQuery
from reame.protocol.replies import ReplyObject
from reame.protocol.wire import WireObject


class Upload(WireObject):
    file: Annotated[str, Field(json_schema_extra={"format": "binary"})]
    purpose: Literal["batch"]

    unsupported: ClassVar = {"expires_after[anchor]": (), "expires_after[seconds]": ()}


class FileQuery(PageQuery):
    limit: Annotated[int, Field(ge=1, le=10_000)] = 10_000
    purpose: str | None = None


class FileObject(ReplyObject):
    id: str
    created_at: int
    object: Literal["file"] = "file"
    bytes: int
    status: Literal["processed"] = "processed"
    filename: str
    purpose: Literal["batch", "batch_output"]


class BatchRequest(WireObject):
    input_file_id: str
    endpoint: Annotated[str, Field(json_schema_extra={"enum": [*ENDPOINTS]})]
    completion_window: Literal["24h"] = "24h"
    metadata: Annotated[dict[str, Annotated[str, Field(max_length=512)]], Field(max_length=16)] | None = None

    unsupported: ClassVar = {"output_expires_after": ()}

    @field_validator("endpoint")
    @classmethod
    def _is_served(cls, endpoint: str) -> str:
        if endpoint not in ENDPOINTS:
            raise RequestError(f"It must be one of {', '.join(ENDPOINTS)}", code="unsupported_parameter")
        return endpoint


class RequestCounts(ReplyObject):
    total: int
    completed: int
    failed: int


class BatchError(ReplyObject):
    code: str
    message: str


class BatchErrors(ReplyObject):
    object: Literal["list"] = "list"
    data: list[BatchError]


class BatchObject(ReplyObject):
    id: str
    created_at: int
    object: Literal["batch"] = "batch"
    input_file_id: str
    endpoint: str
    completion_window: str
    metadata: dict[str, str] | None
    status: Literal["validating", "in_progress", "cancelling", "completed", "cancelled", "failed"]
    model: str
    request_counts: RequestCounts
    in_progress_at: int | MISSING = MISSING
    cancelling_at: int | MISSING = MISSING
    completed_at: int | MISSING = MISSING
    cancelled_at: int | MISSING = MISSING
    failed_at: int | MISSING = MISSING
    output_file_id: str | MISSING = MISSING
    error_file_id: str | MISSING = MISSING
    errors: BatchErrors | MISSING = MISSING
