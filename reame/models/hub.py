"""Talks to the Hugging Face hub, and explains its refusals."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import huggingface_hub as hf
from huggingface_hub import constants, errors
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, httpx  # type: ignore[attr-defined]

from reame.errors import ModelError

# A relative path with no hidden or parent folder in it, on any system.
_SAFE_NAME = re.compile(r"[^./\\:][^/\\:]*(?:/[^./\\:][^/\\:]*)*")
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class Interrupted(ModelError):
    """A failure that another try may get past."""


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
        with _explained(repository):
            try:
                info = hf.HfApi().model_info(repository, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
            except errors.HFValidationError as error:
                raise ModelError(f"{repository} is not a valid repository name") from error
            except (ValueError, KeyError, TypeError) as error:  # Such as a proxy's login page.
                raise ModelError(f"{constants.ENDPOINT} did not answer as a model hub does") from error
        self.repository = repository
        self.revision = info.sha or "main"
        names = (sibling.rfilename for sibling in info.siblings or [])
        self.names = frozenset(name for name in names if _SAFE_NAME.fullmatch(name) and name.isprintable())

    def file(self, name: str) -> RemoteFile:
        if name not in self.names:
            raise ModelError(f"{self.repository} lacks the file {name!r}")
        url = hf.hf_hub_url(self.repository, name, revision=self.revision)
        with _explained(self.repository):
            metadata = hf.get_hf_file_metadata(url, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
        return RemoteFile(self.repository, name, url, metadata.size, metadata.etag)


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
        raise _refusal(repository, error.response.status_code) from error
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        reason = str(error) or type(error).__name__
        raise Interrupted(f"cannot download {repository} from {constants.ENDPOINT}: {reason}") from error


def _refusal(repository: str, status: int) -> ModelError:
    if status in (401, 404):  # The hub does not tell a private repository from a missing one.
        return ModelError(f"{repository} was not found on the hub; if it is private, set HF_TOKEN")
    if status == 403:
        return ModelError(f"access to {repository} was refused (HTTP 403); check HF_TOKEN and any proxy")
    kind = Interrupted if status in _PASSING_STATUSES else ModelError
    return kind(f"cannot download {repository}: the hub answered HTTP {status}")
