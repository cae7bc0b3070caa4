import hashlib
import struct

from hypothesis import given
from hypothesis import strategies as st

from reame._native import Blob, chain_hash, chain_keys

keys = st.binary(min_size=32, max_size=32)
tokens = st.lists(st.integers(0, 2**31 - 1), max_size=80)


def reference(parent, block):
    return hashlib.sha256(parent + struct.pack(f"<{len(block)}i", *block)).digest()


@given(keys, tokens)
def test_a_key_is_sha256_of_its_parent_and_its_tokens(parent, block):
    assert chain_hash(parent, block) == reference(parent, block)


@given(keys, tokens, st.integers(1, 20))
def test_a_chain_has_its_root_and_a_key_for_each_whole_block(root, line, size):
    expected = [root]
    for end in range(size, len(line) + 1, size):
        expected.append(reference(expected[-1], line[end - size : end]))
    assert chain_keys(root, line, size) == expected


@given(st.binary(max_size=300))
def test_byte_planes_survive_a_round_trip_at_any_length(planes):
    assert Blob.from_planes(planes).to_planes() == planes
