import json

import pytest

from reame.files.inputs import read_json_lines


@pytest.mark.parametrize("padding", range(3))
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8", "荷物が壊れて届きました"),
        ("utf-8-sig", "Łódź"),
        ("utf-16", "Łódź 😀"),
        ("cp1251", "Посылка пришла разбитой"),
    ],
)
def test_an_uploads_encoding_is_found_however_late_it_shows(tmp_path, encoding, text, padding):
    rows = [{"text": "a" * (70_000 + padding)}, *[{"text": f"{text} " * 100}] * 400]
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (path := tmp_path / "content").write_bytes(lines.encode(encoding))
    assert [row.fields for row in read_json_lines(path)] == rows
