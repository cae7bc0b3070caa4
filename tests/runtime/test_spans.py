import pytest

from reame.runtime.spans import character_spans


def spanned(text, pieces):
    encoded = [piece.encode() if isinstance(piece, str) else piece for piece in pieces]
    return [text[start:end] for start, end in character_spans(text, encoded)]


@pytest.mark.parametrize(
    ("text", "pieces", "expected"),
    [
        ("", [], []),
        ("Total 9 €", ["Total", " 9", b" \xe2", b"\x82\xac"], ["Total", " 9", " €", "€"]),
        ("né là", [" n", "é", " là"], ["n", "é", " là"]),  # SentencePiece adds a space.
        ("9", [" ", "9"], ["", "9"]),
        ("Café  CRÈME,\nok", [" cafe", " cr", "eme", " ,", " ok"], ["Café", "CR", "ÈME", ",", "ok"]),
        ("cafe\u0301 x", [" cafe", " x"], ["cafe\u0301", "x"]),
        ("a ba😀a a b", [" a", "[UNK]", " a", " b"], ["a", "ba😀a", "a", "b"]),
        ("x ☃", [" x", "[UNK]"], ["x", "☃"]),
        ("中龘文", [" 中", "[UNK]", " 文"], ["中", "龘", "文"]),
        ("ﬁne  ½ kg", [" f", "ine", " ", "1\u20442", " kg"], ["ﬁ", "ﬁne", "", "½", "kg"]),
        ("a\0b b", [" a", "<unk>", "b", " b"], ["a", "", "b", "b"]),
        pytest.param(
            "☃" * 400 + " y z", ["[UNK]", " y", " z"], ["☃" * 400, "y", "z"], id="long unknown word"
        ),
        ("a\tb☃c", [" a", " b", "<unk>", "c"], ["a", "b", "☃", "c"]),
    ],
)
def test_each_piece_spans_its_characters(text, pieces, expected):
    assert spanned(text, pieces) == expected
