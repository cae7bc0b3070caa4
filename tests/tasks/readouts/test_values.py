import pytest

from reame.tasks.readouts import Field, Kind, same_value
from reame.tasks.readouts.spans.locating import locate
from reame.tasks.readouts.spans.spelling import best_spellings
from reame.tasks.readouts.spans.words import Words


@pytest.mark.parametrize(
    ("text", "value", "places"),
    [
        ("Ann's annual fee", "ann", ["Ann"]),
        ("412 and 12.50 and 12", "12", ["12"]),
        ("9 items, RM9.00, paid 9.00", "9.00", ["9.00", "9.00"]),
        ("ACME (M)\nSDN. BHD.\nTel", "Acme (M) Sdn Bhd.", ["ACME (M)\nSDN. BHD."]),
        ("Summe 1.234,50 EUR", "1234.5", ["1.234,50"]),
        ("Total 1 234,50", 1234.5, ["1 234,50"]),
        ("Refund -$12.50 of 12.50", -12.5, ["-$12.50"]),
        ("a table for two", 2, ["two"]),
        ("due on 3rd of March 2024.", "2024-03-03", ["3rd of March 2024"]),
        ("on 25.12.18 at 10:18", "2018-12-25", ["25.12.18"]),
        ("北京市朝阳区", "朝阳", ["朝阳"]),
        (
            "at 5 Jalan Sagu, Johor Bahry, Johor\nTel",
            "5 Jalan Sagu, Johor Bahru, Johor",
            ["5 Jalan Sagu, Johor Bahry, Johor"],
        ),
        ("order 123", "00123", []),
        ("order INV-20417", "INV-20418", []),
        ("on 1/12/2018", "11/2/2018", []),
    ],
)
def test_a_value_is_found_however_the_text_spells_it(text, value, places):
    words = Words(text)
    assert [words.between(*place) for place in locate(words, value).places] == places


@pytest.mark.parametrize(
    ("kind", "pairs", "copied", "values"),
    [
        (None, [("9.00", "9.00")], "1,250.00", {"1,250.00"}),
        (None, [("1.234,50", "1234.5")], "2.000", {"2000", "2.000"}),
        ("number", [("1.234", 1234)], "2.500", {2500}),
        ("number", [("12.50", 12.5)], "(3.10)", {-3.1}),
        ("integer", [("3", 3)], "3.5", {None}),
        (None, [("03/04/24", "2024-04-03")], "05/06/24", {"2024-06-05"}),
        (None, [("03/04/24", "2024-03-04")], "05/06/24", {"2024-05-06"}),
        (None, [("3 April 2024", "03.04.2024")], "9 May 2021", {"09.05.2021"}),
        ("date", [("04/04/24", "2024-04-04")], "05/06/24", {"2024-06-05", "2024-05-06"}),
    ],
)
def test_what_is_copied_is_written_as_the_examples_are_and_what_they_leave_open_stays_open(
    kind, pairs, copied, values
):
    spellings = best_spellings(Field("field", Kind.VALUE, type=kind), pairs)
    assert {spelling.value(copied) for spelling in spellings} == values


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Acme, Inc.", "ACME INC", True),
        ("9.50", 9.5, True),
        (["a", "b"], ["B", "a"], True),
        (None, "", True),
        ("9.00", "900", False),
        ("100", "1", False),
        ("1.000", "1", False),
        ("-5", "5", False),
        ("C++", "C#", False),
    ],
)
def test_values_are_the_same_but_for_case_and_punctuation(one, other, same):
    assert same_value(one, other) is same
