"""Talks to the Hugging Face hub, and explains its refusals."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import TypeVar

import huggingface_hub as hf
from huggingface_hub import constants, errors
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, httpx  # type: ignore[attr-defined]

from reame.errors import ModelError

log = logging.getLogger("reame")

# A relative path with no hidden or parent folder in it, on any system.
_SAFE_NAME = re.compile(r"[^./\\:][^/\\:]*(?:/[^./\\:][^/\\:]*)*")
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_LONGEST_WAIT_SECONDS = 600
_MOST_WAITS = 5
_NOTICED_SECONDS = 10

Result = TypeVar("Result")


class Interrupted(ModelError):
    """A failure that another try may get past."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The seconds for which the hub has asked to be left alone."""


@dataclass(frozen=True)
class RemoteFile:
    repository: str
    name: str
    url: str
    size: int | None
    etag: str | None
    """The SHA-256 of a large file, or the git hash of a small one. A mirror may give anything."""

    @contextmanager
    def open(self, offset: int) -> Iterator[tuple[int, Iterator[bytes]]]:
        """Asks for the bytes from `offset` on. Yields where they really start, and the bytes."""
        headers = build_hf_headers(library_name="reame") | {"Accept-Encoding": "identity"}
        if offset:
            headers["Range"] = f"bytes={offset}-"
        timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
        with (
            _explained(self.repository),
            hf.get_session().stream("GET", self.url, headers=headers, timeout=timeout) as response,
        ):
            hf_raise_for_status(response)
            yield (offset if response.status_code == 206 else 0), response.iter_bytes()


class Snapshot:
    """A repository at its latest revision. All its files come from that one, whatever is pushed meanwhile."""

    def __init__(self, repository: str) -> None:
        def describe() -> hf.ModelInfo:
            try:
                return hf.HfApi().model_info(repository, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
            except errors.HFValidationError as error:
                raise ModelError(f"{repository} is not a valid repository name") from error
            except (ValueError, KeyError, TypeError) as error:  # Such as a proxy's login page.
                raise ModelError(f"{constants.ENDPOINT} did not answer as a model hub does") from error

        info = _patiently(repository, describe)
        self.repository = repository
        self.revision = info.sha or "main"
        names = (sibling.rfilename for sibling in info.siblings or [])
        self.names = frozenset(name for name in names if _SAFE_NAME.fullmatch(name) and name.isprintable())

    def file(self, name: str) -> RemoteFile:
        if name not in self.names:
            raise ModelError(f"{self.repository} lacks the file {name!r}")
        url = hf.hf_hub_url(self.repository, name, revision=self.revision)
        timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
        metadata = _patiently(self.repository, lambda: hf.get_hf_file_metadata(url, timeout=timeout))
        return RemoteFile(self.repository, name, url, metadata.size, metadata.etag)


def _patiently(repository: str, ask: Callable[[], Result]) -> Result:
    """Asks again only when the hub says when, so that a machine with no network is told at once."""
    waits = 0
    while True:
        try:
            with _explained(repository):
                return ask()
        except Interrupted as error:
            if error.retry_after is None or (waits := waits + 1) > _MOST_WAITS:
                raise
            wait(error.retry_after)


def wait(seconds: float) -> None:
    if seconds >= _NOTICED_SECONDS:
        log.warning("The hub is busy. Trying again in %.0f seconds.", seconds)
    time.sleep(seconds)


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except errors.OfflineModeIsEnabled as error:
        raise ModelError(f"{repository} has to be downloaded, but HF_HUB_OFFLINE is set") from error
    except errors.GatedRepoError as error:
        raise ModelError(
            f"{repository} is gated: accept its terms at {constants.ENDPOINT}/{repository}, then set HF_TOKEN"
        ) from error
    except errors.HfHubHTTPError as error:
        raise _refusal(
            repository, error.response.status_code, _seconds(error.response.headers.get("retry-after", ""))
        ) from error
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        reason = str(error) or type(error).__name__
        raise Interrupted(f"cannot download {repository} from {constants.ENDPOINT}: {reason}") from error


def _refusal(repository: str, status: int, retry_after: float | None) -> ModelError:
    if status in (401, 404):  # The hub does not tell a private repository from a missing one.
        return ModelError(f"{repository} was not found on the hub; if it is private, set HF_TOKEN")
    if status == 403:
        return ModelError(f"access to {repository} was refused (HTTP 403); check HF_TOKEN and any proxy")
    message = f"cannot download {repository}: the hub answered HTTP {status}"
    if retry_after is not None and retry_after > _LONGEST_WAIT_SECONDS:
        return ModelError(f"{message}, and asks you to try again in {retry_after / 60:.0f} minutes")
    return Interrupted(message, retry_after) if status in _PASSING_STATUSES else ModelError(message)


def _seconds(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    if retry_after.strip().isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
