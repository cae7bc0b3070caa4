"""Lists that come a page at a time."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from reame.batch.store import JobRecord
from reame.errors import RequestError
from reame.protocol.exchange import Json
from reame.protocol.wire import WireObject


class Page(WireObject):
    after: str | None = None
    limit: Annotated[int, Field(ge=1, le=10_000)] = 20
    order: Literal["asc", "desc"] = "desc"

    def of(self, oldest_first: list[JobRecord], describe: Callable[[JobRecord], Json]) -> Json:
        records = oldest_first if self.order == "asc" else oldest_first[::-1]
        if self.after is not None:
            if self.after not in (ids := [record.id for record in records]):
                raise RequestError("after: It is not in the list, or is no longer.", "after")
            records = records[ids.index(self.after) + 1 :]
        shown = records[: self.limit]
        return {
            "object": "list",
            "data": [describe(record) for record in shown],
            "first_id": shown[0].id if shown else None,
            "last_id": shown[-1].id if shown else None,
            "has_more": len(records) > len(shown),
        }
