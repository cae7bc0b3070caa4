"""Holds a batch job in mid-run, since a test that polled for that moment could find the job over."""

import socket
import subprocess
import sys
from contextlib import contextmanager

from tests.support.server import PATIENCE, environment

_HELD_COMMAND = """
import itertools, socket, sys
from reame.batch.answer_log import AnswerLog
from reame.cli import main

line, last = socket.socket(fileno=int(sys.argv.pop(1))), int(sys.argv.pop(1))
put, numbers = AnswerLog.put, itertools.count(1)

def put_and_hold(*arguments):
    put(*arguments)
    if next(numbers) == last:
        line.send(b"!")
        line.recv(1)

AnswerLog.put = put_and_hold
main()
"""


@contextmanager
def held_job(home, *args, answers, **options):
    """Runs `reame ARGS` until it has stored so many new `answers`.

    Gives the process, and a function that lets it go on. The end of the block kills it.
    """
    ours, theirs = socket.socketpair()
    command = [sys.executable, "-c", _HELD_COMMAND, *map(str, [theirs.fileno(), answers, *args])]
    with ours:
        with theirs:
            process = subprocess.Popen(command, env=environment(home), pass_fds=[theirs.fileno()], **options)
        with process:
            try:
                ours.settimeout(3 * PATIENCE)
                assert ours.recv(1), "the job ended before it had that many answers"
                yield process, ours.close
            finally:
                process.kill()
