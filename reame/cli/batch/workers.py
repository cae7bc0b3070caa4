"""Who computes a job's rows: this process, a running server, or a Ray cluster."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from reame.batch.remote import RemoteWorker
from reame.batch.work import Worker
from reame.cli import terminal
from reame.cli.loading import load_engine
from reame.cli.model_names import source_of, stored_name
from reame.config import Settings
from reame.errors import ConfigError
from reame.memory.ownership import DEFAULT_TENANT


def worker_for(settings: Settings, *, server: str | None, ray: str | None) -> AbstractContextManager[Worker]:
    if server is not None:
        return nullcontext(connect(server, settings))
    return _local(settings) if ray is None else _cluster(ray, settings)


@contextmanager
def _local(settings: Settings) -> Iterator[Worker]:
    from reame.batch.local import EngineWorker
    from reame.protocol.requests import Defaults

    with load_engine(settings) as engine:
        yield EngineWorker(engine, Defaults(), DEFAULT_TENANT)


def connect(url: str, settings: Settings) -> RemoteWorker:
    worker = RemoteWorker(url, settings.api_key, settings.parallel)
    if settings.model and source_of(stored_name(settings.model)) != source_of(worker.name):
        raise ConfigError(f"{url} serves {worker.name}, and not {settings.model}. Name that one, or none.")
    return worker


def _cluster(address: str, settings: Settings) -> AbstractContextManager[Worker]:
    sent = prepare_cluster(address, settings)
    from reame.batch.cluster import on_cluster
    from reame.batch.local import cluster_worker

    return on_cluster(address, partial(cluster_worker, sent))


def prepare_cluster(address: str, settings: Settings) -> Settings:
    """Gives the settings for its machines."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")  # Or Ray would report to its makers.
    try:
        import ray  # noqa: F401
    except ImportError:
        raise ConfigError("--ray needs Ray. In Reame's source, run: pip install '.[ray]'") from None
    terminal.note(f"Starting an engine on each machine of the Ray cluster at {address}.")
    return replace(
        settings, model=_absolute(settings.model), draft_model=_absolute(settings.draft_model), api_key=None
    )


def _absolute(model: str | None) -> str | None:
    """A worker has another working directory."""
    return str(Path(model).absolute()) if model and os.path.isfile(model) else model  # noqa: PTH113
