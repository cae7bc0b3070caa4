import json

from tests.support.files import pdf
from tests.support.server import run_reame


def test_each_document_is_a_line_of_json_and_a_failure_has_its_reason(tmp_path):
    (folder := tmp_path / "docs").mkdir()
    (folder / "a.pdf").write_bytes(pdf([(50, 700, "Total 5 €")]))
    (folder / "b.txt").write_bytes("Žluť".encode("iso8859-2"))
    (folder / "c.txt").write_bytes(b"")
    done = run_reame(tmp_path, "read", folder, "--encoding", "latin2")
    assert done.returncode == 1
    assert [json.loads(line) for line in done.stdout.splitlines()] == [
        {"file": "a.pdf", "text": "Total 5 €"},
        {"file": "b.txt", "text": "Žluť"},
        {"file": "c.txt", "error": "It is empty."},
    ]
