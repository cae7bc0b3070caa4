"""Parsers that run wild. The process that runs them imports this, so it needs nothing heavy."""

import os


def hoard():
    heap = []
    while True:
        heap.append(os.urandom(1000) * 1000)
    yield


def spin():
    while True:
        pass
    yield


def crash():
    yield os._exit(1)
