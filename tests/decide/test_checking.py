import pytest

from reame.decide.checking import check
from reame.decide.checking.agreement import agree


def is_found(value, text):
    return check(value, {}, text).found["output"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Acme  GmbH", "from ACME\nGMBH."),
        ("DE89370400", "IBAN de89 3704 00"),
        ("O'Neil", "Mr O\u2019Neil"),
        ("東京", "住所は東京都です"),
        *(
            (1234.56, f"Total {n} EUR")
            for n in ("1.234,56", "1,234.56", "1\u00a0234,56", "1'234.56", "1234,560")
        ),
        ("1234.56", "€1.234,56"),
        (123456, "Rs 1,23,456"),
        (1200, "1.200,00"),
        (0.5, "about .5"),
        (-20, "credit: -$20.00"),
        (-20, "(20,00)"),
        (2, "two lamps"),
        (100, "qty 2 100 each"),
        *(
            ("2024-03-05", f"Due {day}.")
            for day in ("5 March 2024", "Mar. 5th, 2024", "05.03.2024", "3/5/24", "5. März 2024", "05-MAR-24")
        ),
        ("2024-03-05", "el 5 de marzo de 2024"),
        ("March 5, 2024", "2024-03-05T10:00"),
    ],
)
def test_a_value_is_found_however_it_is_spelt(value, text):
    assert is_found(value, text)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Ann", "the annual report"),
        ("123", "order 41234"),
        ("12", "costs 12.50"),
        ("00123", "order 123"),
        (56, "1.234,56"),
        (123456, "1.234,56"),
        (-20, "pages 10-20"),
        ("2024-03-05", "6 March 2024"),
        ("2024-03-05", "5 May 2024"),
        ("2024-03-20", "in March 2024"),
        ("2024-03-05", "05.03.2023"),
        ("a.c", "abc"),
    ],
)
def test_a_value_that_only_resembles_the_text_is_not_found(value, text):
    assert not is_found(value, text)


def test_what_was_chosen_from_a_list_is_not_looked_for():
    line = {"properties": {"size": {"anyOf": [{"enum": [1, 2]}, {"type": "null"}]}, "count": {}}}
    schema = {
        "properties": {"kind": {"const": "bill"}, "lines": {"items": {"$ref": "#/$defs/l"}}},
        "$defs": {"l": line},
    }
    answer = {"kind": "bill", "paid": True, "note": None, "to": "Eve", "lines": [{"size": 2, "count": 2}]}
    assert check(answer, schema, "For Eve").found == {"to": True, "lines[0].count": False}


@pytest.mark.parametrize(
    "nullable",
    [
        {"type": ["string", "null"]},
        {"anyOf": [{"type": "string"}, {"type": "null"}]},
        {"$ref": "#/$defs/maybe"},
    ],
)
def test_a_guess_gives_way_to_null_wherever_null_is_allowed(nullable):
    person = {"type": ["object", "null"], "properties": {"name": {"type": "string"}, "phone": nullable}}
    schema = {
        "properties": {"to": person, "copies": {"items": person}, "city": {"type": "string"}},
        "$defs": {"maybe": {"type": ["null", "string"]}},
    }
    eve, bob = ({"name": name, "phone": "0123456789"} for name in ("Eve", "Bob"))
    checked = check({"to": eve, "copies": [bob], "city": "Rome"}, schema, "For Eve")
    assert checked.answer == {"to": {"name": "Eve", "phone": None}, "copies": [None], "city": "Rome"}
    assert checked.guesses == {"to.phone": "0123456789", "copies[0]": bob}


@pytest.mark.parametrize(
    ("written", "is_kept"),
    [
        ("The customer's parcel arrived damaged, and a refund is requested.", True),
        ("Parcel arrives with damage; refund wanted", True),
        ("Refund requested for damaged parcel 4711.", True),
        ("Refund requested for damaged parcel 4712.", False),
        ("Refund of damaged parcel not requested", False),
        ("parcel.damaged@refund.com", False),
        ("123 Main Street, Springfield", False),
        ("Parcel Refund Limited", False),
        ("The customer asks whether a damaged parcel means a refund under British consumer rules.", False),
    ],
)
def test_a_summary_is_no_guess_and_is_still_to_be_checked(written, is_kept):
    schema = {"properties": {"gist": {"type": ["string", "null"]}}}
    checked = check({"gist": written}, schema, "Parcel 4711 arrived damaged. I request a refund, please.")
    assert checked.answer == {"gist": written if is_kept else None}
    assert checked.found == {"gist": False}


@pytest.mark.parametrize(
    ("given", "expected", "alike"),
    [
        ("15.4", "RM 15.40", True),
        ("15.4", "RM15.40", True),
        ("1234.5", "1.234,50 €", True),
        ("-5", "-$5.00", True),
        ("true", "Yes", True),
        ("Acme Sdn. Bhd.", "ACME SDN BHD", True),
        ("15.4", "RM 154", False),
        ("5", "-$5.00", False),
        ("5 EUR", "5 USD", False),
        ("1", "A1", False),
        ("1.234", "1234", False),
        ("1234", "1.234", True),
        ("03/05/2018", "05/03/2018", False),
        ("5.3.18", "05/03/2018", True),
        ("2018-05-03", "05/03/2018", True),
        ("false", "0", True),
    ],
)
def test_an_answer_agrees_with_a_truth_however_that_is_spelt(given, expected, alike):
    assert agree(given, expected) is alike
