"""The answers that a job has so far. Each is committed as it comes, which is all that resuming needs."""

import json
import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from reame.batch.sources import erase_source, is_traced, note_sources
from reame.batch.work import Answer, Request
from reame.config.private_files import write_private
from reame.errors import ReameError, StorageError
from reame.files.rows import Json
from reame.host.disks import journal_pragmas
from reame.protocol.answer_key import AnswerKey
from reame.request.schemas import is_json

log = logging.getLogger("reame")

_FILE = "answers.sqlite"
_VERSION = 1
_SET_UP = f"""
    CREATE TABLE IF NOT EXISTS answers (
        model TEXT, key BLOB, status INTEGER, body TEXT, seconds REAL, final INTEGER, PRIMARY KEY (model, key)
    );
    PRAGMA user_version = {_VERSION};
    DELETE FROM answers WHERE NOT final;
"""


class Erased(ReameError):
    """A job's folder was removed under it."""


class AnswerLog:
    """As one model sees it. Answers are keyed by their requests, so none can go to the wrong row."""

    def __init__(self, database: sqlite3.Connection, path: Path, model: str) -> None:
        self._database = database
        self._path = path
        self._model = model
        self._version = self._others_commits()

    def of(self, model: str) -> "AnswerLog":
        """As another model sees it."""
        return AnswerLog(self._database, self._path, model)

    def get(self, key: bytes) -> Answer | None:
        found = self._find("status, body", key).fetchone()
        return Answer(found[0], _load(found[1])) if found else None

    def seconds(self, key: bytes) -> float:
        """The time that the answer added to the job."""
        return float(sum(seconds for (seconds,) in self._find("seconds", key)))

    def put(self, request: Request, answer: Answer, seconds: float) -> None:
        self.check_whole()
        # A task may be taught before the next run. If it is not, the engine replays its answers.
        final = not (answer.error or _ran_out_of_context(request, answer) or "task_version" in answer.body)
        final &= answer.is_final
        values = [self._model, request.key, answer.status, _dump(answer.body), seconds, final]
        self._database.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?)", values)

    def note_sources(self, sources: Iterable[tuple[str, bytes]]) -> None:
        note_sources(self._database, sources)

    def check_whole(self) -> None:
        if not self._path.exists():
            raise Erased("The job was erased while it ran.")
        if self._others_commits() != self._version:
            raise Erased("One of the job's files was erased while it ran. The same command goes on.")

    def _others_commits(self) -> int:
        """Only an erasure writes beside the job."""
        return int(self._database.execute("PRAGMA data_version").fetchone()[0])

    def _find(self, columns: str, key: bytes) -> sqlite3.Cursor:
        query = f"SELECT {columns} FROM answers WHERE model = ? AND key = ?"
        return self._database.execute(query, [self._model, key])


@contextmanager
def open_answer_log(folder: Path, model: str) -> Iterator[AnswerLog]:
    """Failures are dropped and so tried again, since a larger context or a sound disk may cure them."""
    path = folder / _FILE
    try:
        if path.exists() and not _is_sound(path):
            log.warning("The answers in %s are damaged, so they are computed anew.", path)
            remove_answer_log(folder)
        write_private(path, b"", append=True)
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            for pragma in journal_pragmas(path):
                database.execute(f"PRAGMA {pragma}")
            database.executescript(_SET_UP)
            _adopt(database, AnswerKey.read(model))
            yield AnswerLog(database, path, model)
    except sqlite3.OperationalError as error:
        raise StorageError(f"Cannot keep the job's answers in {path}: {error}.") from error


def remove_answer_log(folder: Path) -> None:
    for path in folder.glob(f"{_FILE}*"):
        path.unlink(missing_ok=True)


def erase_file(folder: Path, tag: str) -> bool:
    """Erases the answers to one file of a folder's job, and says whether there was such a file."""
    try:
        return (folder / _FILE).exists() and erase_source(folder / _FILE, tag)
    except sqlite3.OperationalError as error:
        raise StorageError(f"Cannot erase from {folder / _FILE}: {error}.") from error
    except sqlite3.DatabaseError:  # Nobody can tell what it holds, and the next run would drop it too.
        remove_answer_log(folder)
        return False


def has_untraced_answers(folder: Path) -> bool:
    """Whether some were stored without a note of the file that they came from."""
    return (folder / _FILE).exists() and not is_traced(folder / _FILE)


def _dump(body: Json) -> str:
    """As `json.dumps`, but by choice or vector. One call for them all would stop every other thread."""
    members = (
        f"{json.dumps(name)}: [{', '.join(json.dumps(item) for item in value)}]"
        if isinstance(value, list)
        else f"{json.dumps(name)}: {json.dumps(value)}"
        for name, value in body.items()
    )
    return f"{{{', '.join(members)}}}"


def _load(text: str) -> Json:
    """The hook changes nothing, but other threads can run whenever it is called."""
    body: Json = json.loads(text, object_hook=lambda each: each)
    return body


def _adopt(database: sqlite3.Connection, key: AnswerKey) -> None:
    """Answers were once stored under the weights alone. Those that still hold get the whole key."""
    if not key.scoring or key.defaults:
        return

    def still_holds(text: str) -> bool:
        body = json.loads(text)
        is_alike = body.get("system_fingerprint", key.fingerprint) == key.fingerprint
        return is_alike and "choices" in body and all(map(_is_free_text, body["choices"]))

    database.create_function("still_holds", 1, still_holds)
    query = "UPDATE OR IGNORE answers SET model = ? WHERE model = ? AND still_holds(body)"
    database.execute(query, [str(key), key.weights])


def _is_free_text(choice: Json) -> bool:
    message = choice.get("message", {})
    text = message.get("content") or choice.get("text", "")
    is_chosen = choice.get("classification") or choice.get("conclave") or message.get("tool_calls")
    return not (is_chosen or is_json(text) or text.startswith(("{", "[")))


def _is_sound(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
                raise StorageError(f"{path} comes from a later Reame.")
            return bool(database.execute("PRAGMA quick_check").fetchone()[0] == "ok")
    except sqlite3.OperationalError:  # The disk is at fault, and not the file.
        raise
    except sqlite3.DatabaseError:
        return False


def _ran_out_of_context(request: Request, answer: Answer) -> bool:
    if answer.body.get("status") == "incomplete":  # A response, which has its own words for it all.
        limit, counted = request.body.get("max_output_tokens"), "output_tokens"
    elif any(choice["finish_reason"] == "length" for choice in answer.body.get("choices", ())):
        limit = request.body.get("max_tokens") or request.body.get("max_completion_tokens")
        counted = "completion_tokens"
    else:
        return False
    return not isinstance(limit, int) or answer.body["usage"][counted] < limit
