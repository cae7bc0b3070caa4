"""Reame: LLM inference for CPUs that never computes the same thing twice."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from reame.errors import ConfigError, GenerationError, ModelError, ReameError, RequestError, StorageError
from reame.memory.erasure.registry import register as _register

if TYPE_CHECKING:
    from reame.engine import Engine
    from reame.generation import Generation
    from reame.reply import Reply

__all__ = [
    "ConfigError",
    "Engine",
    "Generation",
    "GenerationError",
    "ModelError",
    "ReameError",
    "Reply",
    "RequestError",
    "StorageError",
]

# Imported on first use, so that `reame --help` does not wait for llama.cpp to load.
_LAZY = {"Engine": "reame.engine", "Generation": "reame.generation", "Reply": "reame.reply"}

if importlib.util.find_spec("reame._native") is None:
    raise ImportError(
        f"{__path__[0]} is Reame's source, which has no compiled engine and hides any installed copy. "
        "Run Python from another folder, or use the environment that `make build` sets up."
    )

_register("sessions", "reame.sessions.saved:SavedSessions")
_register("jobs", "reame.batch.store:JobStore")
_register("examples", "reame.tasks.store:TaskStore")


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'reame' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
