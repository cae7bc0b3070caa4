"""A block's way from the KV cache to a file and back, against zstd, the file system and new pages alone.

The engine hands cells over as a Blob without a copy, which Python cannot. So the block is made in both forms
beforehand, and each step is given the one that it takes.
"""

import mmap

import pytest
import zstandard
from gguf import GGMLQuantizationType as Type

from benchmarks.gates.models import load, write_model
from reame._native import Blob
from reame.memory.kv.storage import DiskStorage

KEY, TOKENS = bytes(32), 64
FILLED, EMPTY = 0, 1


def planes_of(cells):
    return cells[::2] + cells[1::2]


def compress(planes):
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(planes)


def copy_to_new_pages(data):
    """A block has pages of its own, and their price differs between systems more than that of its work."""
    with mmap.mmap(-1, len(data), flags=mmap.MAP_PRIVATE | getattr(mmap, "MAP_POPULATE", 0)) as pages:
        pages.write(data)


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    path = tmp_path_factory.mktemp("blocks") / "deep.gguf"
    return load(write_model(path, Type.Q8_0, layers=8, width=256, hidden=256), context=TOKENS)


@pytest.fixture
def cells(backend):
    return backend.save_cells(FILLED, 0, TOKENS)


def test_block_save(gate, backend, cells, tmp_path):
    storage, plain, planes = DiskStorage(tmp_path), tmp_path / "plain", planes_of(cells)
    block = Blob.from_planes(planes)

    # Each writes a new file, since some file systems flush one that is overwritten.
    def save():
        storage.remove(KEY)
        saved = backend.save_cells(FILLED, 0, TOKENS)
        storage.prepare(KEY, block).write()
        return saved

    def write_plainly():
        plain.unlink(missing_ok=True)
        copy_to_new_pages(cells)
        plain.write_bytes(compress(planes))

    saved = gate(save, write_plainly, limit=2.7)
    assert storage.read(KEY).to_planes() == planes_of(saved)


def test_block_restore(gate, backend, cells, tmp_path):
    storage, plain, planes = DiskStorage(tmp_path), tmp_path / "plain", planes_of(cells)
    storage.prepare(KEY, Blob.from_planes(planes)).write()
    plain.write_bytes(compress(planes))

    def restore():
        backend.truncate(EMPTY, 0)
        block = storage.read(KEY)
        assert backend.restore_cells(EMPTY, 0, TOKENS, cells)
        return block

    block = gate(restore, lambda: copy_to_new_pages(zstandard.decompress(plain.read_bytes())), limit=3.5)
    assert block.to_planes() == planes_of(backend.save_cells(EMPTY, 0, TOKENS))
