import pytest

from reame.config.text import decode_text

TEXT = "Café „Gruß“ für 5 €\r\n\tend\f"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_is_read_however_it_was_saved(encoding):
    assert decode_text(TEXT.encode(encoding)) == TEXT


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n",
        b"%PDF-1.4\n1 0 obj",
        b"PK\x03\x04\x14\0",
        b"\0\0\x01\0\x01\0",
        TEXT.encode() + b"\xe9",
        "é".encode("utf-8-sig")[:-1],
        TEXT.encode("utf-16")[:-1],
    ],
)
def test_binary_or_damaged_data_is_not_text(data):
    assert decode_text(data) is None
