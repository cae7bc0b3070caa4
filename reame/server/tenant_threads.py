"""Threads for blocking work, such as tokenising."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


class TenantThreads:
    """Each tenant has threads of its own, so that its huge texts hold up nobody else."""

    def __init__(self, name: str, threads: int) -> None:
        self._pools: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(threads, name))

    def submit(self, tenant: str, work: Callable[[], Result]) -> Future[Result]:
        return self._pools[tenant].submit(work)

    async def run(self, tenant: str, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self.submit(tenant, work))
