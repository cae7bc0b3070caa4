"""Runs parsers in a process of their own.

A file that crashes its parser, or unpacks without end, then fails alone, and the job goes on.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import psutil

from reame.errors import ReameError, RequestError
from reame.files import limits

T = TypeVar("T")

# Python would put the working directory on the path, and that may be the folder of documents.
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"
_POLL_SECONDS = 0.02


class Isolation:
    """The process starts on first use, and anew after a file has ended it."""

    def __init__(self) -> None:
        self._running: tuple[psutil.Popen, Connection] | None = None

    def run(self, parse: Callable[..., Iterator[T]], *arguments: object) -> Generator[T, None, None]:
        """What the generator `parse` yields, which is never None. Any failure is a RequestError."""
        process, connection = self._running = self._running or _start()
        is_busy = True
        try:
            connection.send((parse, arguments))
            while (item := _receive(process, connection)) is not None and not isinstance(item, ReameError):
                yield item
            is_busy = False
        except (EOFError, OSError, psutil.Error):
            raise RequestError("It cannot be read: its parser crashed.") from None
        finally:
            if is_busy:
                self.close()
        if item is not None:
            raise item

    def close(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            connection.close()
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()


def serve(descriptor: int) -> None:
    connection = Connection(descriptor)
    while True:
        parse, arguments = connection.recv()
        try:
            for item in parse(*arguments):
                connection.send(item)
        except ReameError as error:
            connection.send(error)
        except BaseException as error:  # A damaged file raises whatever its parser runs into, even a panic.
            connection.send(RequestError(f"It is damaged, and cannot be read ({str(error)[:200]})."))
        else:
            connection.send(None)


def _start() -> tuple[psutil.Popen, Connection]:
    ours, theirs = Pipe()
    with theirs:
        process = psutil.Popen(
            [sys.executable, "-c", _START, str(theirs.fileno()), *filter(None, sys.path)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
    return process, ours


def _receive(process: psutil.Popen, connection: Connection) -> Any:
    deadline = sum(process.cpu_times()[:2]) + limits.STEP_SECONDS
    while True:
        is_ready = connection.poll(_POLL_SECONDS)
        limits.check_size(process.memory_info().rss, limits.MEMORY_BYTES, "The memory to read it")
        if is_ready:
            return connection.recv()
        if sum(process.cpu_times()[:2]) > deadline:
            raise RequestError(f"A part of it takes more than the limit of {limits.STEP_SECONDS} s to read.")
