"""What the tests of memory share."""

import functools
import os
import random
import string
import struct
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import zstandard

from reame import _native
from reame.config.home import home
from reame.memory.kv.lookup import cut_into_blocks
from reame.memory.ownership import Identity
from reame.memory.writer import Operation
from tests.support.patience import PATIENCE
from tests.support.scripted import BLOCK, scripted_backend, scripted_engine

GREEDY = {"temperature": 0, "max_tokens": 6}
IDENTITY = Identity(name="m", weights=b"w", tokenizer=b"t", numerics="n", block_tokens=BLOCK, rewinds=True)
ORIGIN = IDENTITY.origin("default")


def prose(seed, length):
    """Texts whose seeds differ by less than 52 share no start."""
    letters = random.Random(seed).choices(string.ascii_letters, k=length - 1)
    return string.ascii_letters[seed % 52] + "".join(letters)


def user(content):
    return [{"role": "user", "content": content}]


def start(rewinds=True, **settings):
    """An engine that runs the model for every request, unless `replay` is asked for."""
    return scripted_engine(scripted_backend(rewinds=rewinds), **{"replay": False} | settings)


def ask(engine, prompt, **options):
    """A greedy reply, checked against a cold run's."""
    reply = engine.submit(prompt, **GREEDY | options).result()
    assert reply.tokens == cold_tokens(prompt, options.get("max_tokens", GREEDY["max_tokens"]))
    return reply


def cached(engine, prompt, **options):
    return ask(engine, prompt, **options).usage.cached_tokens


def cold_tokens(prompt, max_tokens=GREEDY["max_tokens"]):
    return (
        _cold_engine()
        .submit(prompt, temperature=0, max_tokens=max_tokens, cache_prompt=False)
        .result()
        .tokens
    )


@functools.cache
def _cold_engine():
    return scripted_engine(cache_mb=0, speculation="off")


def memory(engine):
    return engine._runtime.memory


def flush(engine):
    memory(engine).tiers.writer.flush()


def leave_the_model(engine):
    """Empties the model's own KV memory, so that what is reused next comes from a tier."""
    engine._runtime.runner.native.clear()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


@contextmanager
def writer_held(engine):
    """Whatever is written meanwhile stays in the queue."""
    entered, released = threading.Event(), threading.Event()
    memory(engine).tiers.writer.submit(
        Operation(lambda: (entered.set(), released.wait(PATIENCE))), hurry=True
    )
    assert entered.wait(PATIENCE)
    try:
        yield
    finally:
        released.set()


@contextmanager
def requests_held(engine):
    """Requests stay in flight, waiting for their blocks."""
    blocks, released = memory(engine).blocks, threading.Event()
    fetch = blocks.fetch
    blocks.fetch = lambda *arguments: released.wait(PATIENCE) and fetch(*arguments)
    try:
        yield
    finally:
        del blocks.fetch
        released.set()


def put_line(store, tokens, origin=ORIGIN, *, size=1000, hit=False):
    """Offers a store the blocks of `tokens`, with bytes that do not compress. Returns their keys."""
    line = cut_into_blocks(origin.root, list(tokens), BLOCK)
    for block in line:
        data = _native.Blob.from_planes(random.Random(block.key).randbytes(size))
        store.blocks.put(block, data, origin, hit=hit)
    return [block.key for block in line]


def files(folder=None):
    """Unlike rglob, os.walk goes on when an engine deletes a folder meanwhile."""
    return sorted(Path(parent, name) for parent, _, names in os.walk(folder or home()) for name in names)


def block_files():
    return files(home() / "cache" / "blocks")


def disk_usage(folder):
    """What the file system has allotted. Files may come and go meanwhile."""
    total = 0
    for parent, folders, names in os.walk(folder):
        for name in folders + names:
            with suppress(FileNotFoundError):
                status = Path(parent, name).stat()
                total += max(status.st_blocks * 512, status.st_size)
    return total


def traces(text, *folders):
    """The files that hold any piece of `text` that fits in a block: as it is, as tokens, or as KV."""
    data = text.encode()
    pieces = [data[start : start + BLOCK - 2] for start in range(len(data) - BLOCK + 3)]
    forms = [
        form
        for piece in pieces
        for form in (piece, struct.pack(f"<{len(piece)}i", *piece), ", ".join(map(str, piece)).encode())
    ]
    paths = [path for folder in folders or [home()] for path in files(folder)]
    return [path for path in paths if (content := _readable(path)) and any(form in content for form in forms)]


def _readable(path):
    with suppress(FileNotFoundError):
        content = path.read_bytes()
        with suppress(zstandard.ZstdError):
            if content.startswith(b"REAME-KV"):
                # A scripted cell is a position and a token, of 4 bytes each. Every other byte comes first.
                planes = zstandard.decompress(content[52:])
                return content + planes[: len(planes) // 2][2::4]
        return content
    return b""
