import pytest

from reame import RequestError
from reame.config.text import decode_text

TEXT = "Café „Gruß“ für 5 €\r\n\tend\f"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_is_read_however_it_was_saved(encoding):
    assert decode_text(TEXT.encode(encoding)) == TEXT


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "id;text\n1;Die Lieferung kam beschädigt an, ich möchte eine Rückerstattung\n"),
        ("cp1252", "id,text\n1,The café was closed\n2,It costs £5\n"),
        ("cp1252", "id;text\n1;Il pacco è già arrivato, però è rotto\n2;Può rispedirlo lunedì?\n"),
        ("cp1250", "id;text\n1;Przesyłka dotarła uszkodzona, proszę o zwrot pieniędzy\n"),
        ("cp1251", "id;text\n1;Заказ пришёл с опозданием\n"),  # noqa: RUF001
        ("cp1253", "id;text\n1;Το δέμα έφτασε σπασμένο\n"),  # noqa: RUF001
        ("cp932", "id,text\n1,荷物が壊れて届きました\n"),
        ("gb18030", "id,text\n1,我的包裹到达时已经损坏了\n"),
        ("utf-16", "包裹上面\n" * 30_000),
    ],
    ids=lambda value: value[:8],
)
def test_a_code_page_is_recognised(encoding, text):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        b"PK\x03\x04\x14\0",
        b"\0\0\x01\0\x01\0",
        "é".encode("utf-8-sig")[:-1],
        TEXT.encode("utf-16")[:-1],
    ],
)
def test_binary_or_damaged_data_is_refused(data):
    with pytest.raises(RequestError):
        decode_text(data)
