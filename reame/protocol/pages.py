"""Lists that come a page at a time."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, Literal, Protocol, TypeVar

from pydantic import Field

from reame.errors import RequestError
from reame.protocol.replies import ReplyObject
from reame.protocol.wire import WireObject


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


Stored = TypeVar("Stored", bound=_HasId)
Shown = TypeVar("Shown", bound=ReplyObject)


class Page(ReplyObject, Generic[Shown]):
    object: Literal["list"] = "list"
    data: list[Shown]
    first_id: str | None
    last_id: str | None
    has_more: bool


class PageQuery(WireObject):
    after: str | None = None
    limit: Annotated[int, Field(ge=1, le=10_000)] = 20
    order: Literal["asc", "desc"] = "desc"

    def page(self, oldest_first: Sequence[Stored], describe: Callable[[Stored], Shown]) -> Page[Shown]:
        records = oldest_first if self.order == "asc" else oldest_first[::-1]
        if self.after is not None:
            if self.after not in (ids := [record.id for record in records]):
                raise RequestError("after: It is not in the list, or is no longer.", "after")
            records = records[ids.index(self.after) + 1 :]
        shown = records[: self.limit]
        return Page(
            data=[describe(record) for record in shown],
            first_id=shown[0].id if shown else None,
            last_id=shown[-1].id if shown else None,
            has_more=len(records) > len(shown),
        )
