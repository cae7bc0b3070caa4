import psutil
import pytest

from reame import _native

MIB = 1 << 20


@pytest.mark.skipif(not psutil.LINUX, reason="other systems count resident memory in other ways")
def test_a_dropped_block_gives_its_memory_back_though_its_neighbours_live():
    _native.Blob.from_planes(bytes(8 * MIB))  # After this, glibc would keep smaller ones in its heap.
    planes = bytes(MIB)
    blobs = [_native.Blob.from_planes(planes) for _ in range(300)]
    before = psutil.Process().memory_info().rss

    del blobs[::2]

    assert before - psutil.Process().memory_info().rss > (140 - 64) * MIB  # Some pages are kept for reuse.
