"""The requests and replies of /v1/tasks."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from reame.protocol.pages import Page
from reame.protocol.replies import ReplyObject
from reame.protocol.wire import WireObject
from reame.tasks.definition import DefinitionKeywords
from reame.tasks.examples import GivenExample, StoredExample, Taught
from reame.tasks.report import Period, Report, Summary


class TaskRequest(WireObject):
    """For a task that exists, what is left out stays as it was."""

    name: str
    schema_: dict[str, Any] | None = Field(default=None, alias="schema")
    fields: Annotated[list[str], Field(fail_fast=True)] | None = None
    precision: float | None = None
    instruction: str | None = None
    metadata: dict[str, Any] | None = None

    def definition(self) -> DefinitionKeywords:
        return DefinitionKeywords(
            schema=self.schema_,
            fields=self.fields,
            precision=self.precision,
            instruction=self.instruction,
            metadata=self.metadata,
        )


class NewExample(WireObject):
    text: str
    values: dict[str, Any]
    user: str | list[str] | None = None


class ExamplesRequest(WireObject):
    examples: Annotated[list[NewExample], Field(fail_fast=True)]
    user: str | list[str] | None = None
    teacher: bool = False
    fit: bool = True

    def given(self) -> list[GivenExample]:
        return [(example.text, example.values, example.user) for example in self.examples]


class ExampleQuery(WireObject):
    after: str | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 100


class TaskObject(ReplyObject):
    id: str
    object: Literal["task"] = "task"
    name: str
    version: str
    created_at: int
    schema_: dict[str, Any] | None = Field(alias="schema")
    fields: list[str]
    precision: float
    instruction: str
    metadata: dict[str, Any]
    examples: int
    model_labelled: int
    report: Report | None
    history: list[Period]

    @staticmethod
    def of(summary: Summary) -> "TaskObject":
        facts = {name: value for name, value in vars(summary).items() if name != "definition"}
        whole = (
            facts | summary.definition.to_dict() | {"id": summary.name, "created_at": int(summary.created_at)}
        )
        return TaskObject.model_validate(whole)


class TaskList(ReplyObject):
    object: Literal["list"] = "list"
    data: list[TaskObject]


class ReportObject(ReplyObject):
    object: Literal["task.report"] = "task.report"
    report: Report


class TaughtObject(ReplyObject):
    object: Literal["task.taught"] = "task.taught"
    added: int
    corrected: int
    unchanged: int
    ids: list[str]
    notes: list[str]

    @staticmethod
    def of(taught: Taught) -> "TaughtObject":
        return TaughtObject(**vars(taught))


class ExampleObject(ReplyObject):
    id: str
    object: Literal["task.example"] = "task.example"
    text: str
    values: dict[str, Any]
    by_teacher: list[str]

    @staticmethod
    def page(examples: Sequence[StoredExample], limit: int) -> Page["ExampleObject"]:
        """One example more than the limit shows that there are more."""
        shown = [
            ExampleObject(id=each.id, text=each.text, values=each.values, by_teacher=sorted(each.by_teacher))
            for each in examples[:limit]
        ]
        return Page(
            data=shown,
            first_id=shown[0].id if shown else None,
            last_id=shown[-1].id if shown else None,
            has_more=len(examples) > limit,
        )
