"""Threads for blocking work, such as tokenising."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.types import Scope

from reame.server.auth import caller_of

Result = TypeVar("Result")


class ThreadPools:
    """Each tenant has threads of its own, so that its huge texts hold up nobody else."""

    def __init__(self, name: str, threads: int) -> None:
        self._pools: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(threads, name))

    async def run(self, scope: Scope, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._pools[caller_of(scope).tenant].submit(work))
