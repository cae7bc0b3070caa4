"""Has a Ray cluster compute the rows, with one engine on each of its machines."""

import logging
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol
from urllib.parse import urlsplit

import ray
from ray.exceptions import ActorUnschedulableError, OutOfMemoryError, RayActorError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from reame.batch.work import IN_FLIGHT_FACTOR, Answer, Answers, Request
from reame.errors import ConfigError, GenerationError
from reame.protocol.answer_key import AnswerKey

log = logging.getLogger("reame")

# Sorted requests go out in runs, so that those with a common start meet on one engine.
_RUN = 32
_MOST_CALLS = 1 + IN_FLIGHT_FACTOR * 64
_MOST_DEATHS = 3
_DEATHS = (RayActorError, ActorUnschedulableError, OutOfMemoryError)
_CONNECT_SECONDS = 10
_START_SECONDS = 60


class MachineWorker(Protocol):
    model: str
    parallel: int
    context: int

    def answer(self, request: Request) -> Answer: ...


StartWorker = Callable[[int], AbstractContextManager[MachineWorker]]
"""Runs on a machine of the cluster, and is told how many CPUs it has there."""


class _Actor:
    def __init__(self) -> None:
        self._stack = ExitStack()

    def start(self, start_worker: StartWorker, cpus: int) -> tuple[str, int, int]:
        self._worker = self._stack.enter_context(start_worker(cpus))
        return self._worker.model, self._worker.parallel, self._worker.context

    def answer(self, request: Request) -> Answer:
        return self._worker.answer(request)

    def close(self) -> None:
        # On a native thread, such as Ray's, an engine only starts to close, and its cache would be lost.
        with ThreadPoolExecutor(1) as closer:
            closer.submit(self._stack.close).result()


@dataclass(eq=False)
class _Machine:
    node: dict[str, Any]
    actor: Any = None
    places: int = 0
    """For more requests. It has none until its engine has started."""
    run: deque[Request] = field(default_factory=deque)
    deaths: int = 0
    """Since its last answer."""

    @property
    def name(self) -> str:
        return str(self.node["NodeManagerAddress"])


class ClusterWorker:
    def __init__(self, start_worker: StartWorker) -> None:
        self._start_worker = start_worker
        self._machines = [_Machine(node) for node in ray.nodes() if node["Alive"] and _cpus(node)]  # type: ignore[no-untyped-call]
        self._calls: dict[Any, tuple[_Machine, Request | None]] = {}
        """None is the start of an engine."""
        self._returned: deque[Request] = deque()
        self._last_failure = "none of its machines has a CPU to give"
        self.model = ""
        self.context = 0
        for machine in self._machines:
            self._start(machine)
        if self._calls and not ray.wait(list(self._calls), timeout=_START_SECONDS)[0]:
            log.warning(
                "No engine has started yet. Each needs its model, and all of its machine's CPUs free in Ray."
            )
        while not self.model:  # The others join as they get ready.
            self._collect()

    def compute(self, requests: Iterable[Request]) -> Answers:
        waiting = iter(requests)
        while self._assign(waiting):
            if answered := self._collect():
                yield answered

    def close(self) -> None:
        """Lets each idle engine write out its cache."""
        busy = {machine for machine, _ in self._calls.values()}
        closing = [machine.actor.close.remote() for machine in self._machines if machine not in busy]
        ray.wait(closing, num_returns=len(closing), timeout=30)

    def _start(self, machine: _Machine) -> None:
        cpus, place = _cpus(machine.node), NodeAffinitySchedulingStrategy(machine.node["NodeID"], soft=False)
        kind = ray.remote(num_cpus=cpus, max_concurrency=_MOST_CALLS, scheduling_strategy=place)(_Actor)  # type: ignore[call-overload]
        machine.actor, machine.places = kind.remote(), 0
        self._calls[machine.actor.start.remote(self._start_worker, cpus)] = machine, None

    def _assign(self, waiting: Iterator[Request]) -> bool:
        """Fills every free place. False once all is answered."""
        for machine in self._machines:
            while machine.places and (request := self._next_for(machine, waiting)):
                machine.places -= 1
                self._calls[machine.actor.answer.remote(request)] = machine, request
        if any(request for _, request in self._calls.values()) or self._returned:
            return True
        self._returned.extend(islice(waiting, 1))
        return bool(self._returned)

    def _next_for(self, machine: _Machine, waiting: Iterator[Request]) -> Request | None:
        if self._returned:
            return self._returned.popleft()
        if not machine.run:
            machine.run.extend(islice(waiting, _RUN))
        if machine.run:
            return machine.run.popleft()
        longest = max((other.run for other in self._machines), key=len)  # At the end, nobody stands idle.
        return longest.pop() if longest else None

    def _collect(self) -> tuple[Request, Answer] | None:
        """Waits for one call to end."""
        if not self._calls:
            raise GenerationError(f"The Ray cluster has no engine left: {self._last_failure}.")
        [call], _ = ray.wait(list(self._calls))
        machine, request = self._calls.pop(call)
        try:
            outcome = ray.get(call)
        except _DEATHS:
            self._handle_death(machine, request)
        except RayTaskError as error:
            if request:
                raise
            self._drop(machine, str(error.cause))
        else:
            if request:
                machine.places, machine.deaths = machine.places + 1, 0
                return request, outcome
            self._handle_start(machine, *outcome)
        return None

    def _handle_start(self, machine: _Machine, model: str, parallel: int, context: int) -> None:
        self.model = self.model or model
        self.context = self.context or context
        if AnswerKey.read(model).may_share_a_job_with(AnswerKey.read(self.model)):
            machine.places = IN_FLIGHT_FACTOR * parallel
        else:
            self._drop(machine, "its model has other weights than the first to start")

    def _handle_death(self, machine: _Machine, request: Request | None) -> None:
        lost = [
            request,
            *(self._calls.pop(call)[1] for call, (its, _) in list(self._calls.items()) if its is machine),
        ]
        self._returned.extend([*filter(None, lost), *machine.run])
        machine.run.clear()
        machine.deaths += 1
        if machine.deaths < _MOST_DEATHS:
            log.warning("The engine on %s died. Its rows are computed again.", machine.name)
            self._start(machine)
        else:
            self._drop(machine, "its engine keeps dying")

    def _drop(self, machine: _Machine, reason: str) -> None:
        self._last_failure = reason.rstrip(".")
        log.warning("The job goes on without %s: %s.", machine.name, self._last_failure)
        self._machines.remove(machine)
        ray.kill(machine.actor)


@contextmanager
def on_cluster(address: str, start_worker: StartWorker) -> Iterator[ClusterWorker]:
    try:
        _check_reachable(address)
        ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise ConfigError(f"Cannot reach a Ray cluster at {address}: {error}") from None
    try:
        worker = ClusterWorker(start_worker)
        yield worker
        worker.close()
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray would try a wrong address for many minutes, and heed no Ctrl-C meanwhile."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.port is not None:  # It has none if it is "auto".
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()


def _cpus(node: dict[str, Any]) -> int:
    return int(node["Resources"].get("CPU", 0))
