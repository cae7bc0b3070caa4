"""Where a task is kept: in this REAME_HOME, in RAM, or on a server."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol
from urllib.parse import quote

from pydantic import TypeAdapter
from typing_extensions import Unpack

from reame.batch.remote import RemoteWorker
from reame.errors import GenerationError, RequestError
from reame.files.rows import Json
from reame.tasks.definition import Definition, DefinitionKeywords, read_name
from reame.tasks.examples import GivenExample, StoredExample, Taught
from reame.tasks.report import Report, Summary

_ROUTE = "/v1/tasks"
_PAGE = 1000
_BODY_BYTES = 4 << 20  # Half of what a server takes.
_QUEUE_FULL = 429
_RETRY_SECONDS = 1


class KeptTask(Protocol):
    """What a `StoredTask` does, as far as a server can do it too."""

    name: str

    def definition(self) -> Definition: ...

    def define(self, **changes: Unpack[DefinitionKeywords]) -> None: ...

    def examples(self) -> list[StoredExample]: ...

    def add(self, examples: Iterable[GivenExample], *, teacher: bool = False) -> Taught: ...

    def remove(self, ids: Iterable[str]) -> None: ...

    def summary(self) -> Summary: ...


class ServedTasks:
    """A server's tasks, as `TaskStore` has this machine's."""

    def __init__(self, server: RemoteWorker) -> None:
        self.server = server

    def names(self) -> Sequence[str]:
        return [summary.name for summary in self.list()]

    def open(self, name: str, **definition: Unpack[DefinitionKeywords]) -> "ServedTask":
        (task := ServedTask(self.server, name)).define(**definition)
        return task

    def get(self, name: str) -> "ServedTask":
        (task := ServedTask(self.server, name)).summary()
        return task

    def delete(self, name: str) -> None:
        _call(self.server, "DELETE", ServedTask(self.server, name).path)

    def list(self) -> list[Summary]:
        return [*map(_summary, _call(self.server, "GET", _ROUTE)["data"])]


class ServedTask:
    def __init__(self, server: RemoteWorker, name: str) -> None:
        self.server = server
        self.name = read_name(name)
        self.path = f"{_ROUTE}/{quote(self.name)}"

    def definition(self) -> Definition:
        return self.summary().definition

    def define(self, **changes: Unpack[DefinitionKeywords]) -> None:
        given = {name: value for name, value in changes.items() if value is not None}
        _call(self.server, "POST", _ROUTE, {"name": self.name, **given})

    def examples(self) -> list[StoredExample]:
        """A server does not show their tags."""
        found: list[StoredExample] = []
        while True:
            after = f"&after={quote(found[-1].id)}" if found else ""
            page = _call(self.server, "GET", f"{self.path}/examples?limit={_PAGE}{after}")
            found += TypeAdapter(list[StoredExample]).validate_python(page["data"])
            if not page["has_more"]:
                return found

    def add(self, examples: Iterable[GivenExample], *, teacher: bool = False) -> Taught:
        route, options = f"{self.path}/examples", {"teacher": teacher, "fit": False}
        replies = [_call(self.server, "POST", route, {"examples": lot} | options) for lot in _lots(examples)]
        return Taught(
            added=sum(each["added"] for each in replies),
            corrected=sum(each["corrected"] for each in replies),
            unchanged=sum(each["unchanged"] for each in replies),
            ids=tuple(key for each in replies for key in each["ids"]),
        )

    def remove(self, ids: Iterable[str]) -> None:
        for each in ids:
            _call(self.server, "DELETE", f"{self.path}/examples/{quote(each, safe='')}")

    def summary(self) -> Summary:
        return _summary(_call(self.server, "GET", self.path))

    def report(self) -> Report:
        return TypeAdapter(Report).validate_python(_call(self.server, "GET", f"{self.path}/report")["report"])


def _call(server: RemoteWorker, method: str, path: str, body: Json | None = None) -> Json:
    while (answer := server.call(method, path, body)).status == _QUEUE_FULL:
        time.sleep(_RETRY_SECONDS)
    if answer.status >= 500:
        raise GenerationError(answer.error)
    if answer.error:
        raise RequestError(answer.error, code=answer.body["error"].get("code"))
    return answer.body


def _summary(task: Json) -> Summary:
    return TypeAdapter(Summary).validate_python(
        task | {"definition": {name: task[name] for name in Definition().to_dict()}}
    )


def _lots(examples: Iterable[GivenExample]) -> Iterator[list[Json]]:
    lot, size = list[Json](), 0
    for example in examples:
        lot.append(dict(zip(("text", "values", "user"), example, strict=False)))
        if (size := size + len(json.dumps(lot[-1]))) > _BODY_BYTES:
            yield lot
            lot, size = [], 0
    if lot:
        yield lot
