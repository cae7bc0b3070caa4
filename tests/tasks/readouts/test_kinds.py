import pytest

from reame.errors import RequestError
from reame.tasks.readouts import Example, Kind, fields_of


def field_of(rows, **schema):
    examples = [Example(text, {"field": value}) for text, value in rows]
    return fields_of(examples, {"properties": {"field": schema}})[0]


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        ([("I love it", "good"), ("I hate it", "bad")], Kind.LABEL),
        (
            [("a refund", "refund"), ("refund me", "refund"), ("my money", "refund"), ("login", "login")] * 3,
            Kind.LABEL,
        ),
        ([("yes", True), ("no", False)], Kind.LABEL),
        ([(f"review {letter}", stars) for letter in "abc" for stars in range(1, 6)], Kind.LABEL),
        ([("a", "Yes, fully"), ("b", "No, never"), ("c", "Yes, fully")], Kind.LABEL),
        ([("a", ["red", "big"]), ("b", [])], Kind.TAGS),
        ([("a", "red, big"), ("b", "red"), ("c", "big, old")], Kind.TAGS),
        ([("Total 9,50", "9.5"), ("Nothing", None)], Kind.VALUE),
        (
            [("at 5 High St,\nLeeds", "5 High St, Leeds"), ("at 7 Low St,\nLeeds", "7 Low St, Leeds")],
            Kind.VALUE,
        ),
        ([("Ada met Gus", ["Ada", "Gus"])], Kind.LIST),
        ([("Ada met Gus", "Ada; Gus"), ("only Jun", "Jun")], Kind.LIST),
        ([("The parcel came late.", "The customer complains about a delay")], Kind.GENERATED),
        ([("2 pens", [{"count": 2}])], Kind.GENERATED),
        ([], Kind.GENERATED),
    ],
)
def test_the_examples_tell_the_kind(rows, kind):
    assert field_of(rows).kind is kind


def test_the_schema_comes_before_the_examples():
    rows = [("pay in EUR", "EUR")]
    assert field_of(rows, enum=["EUR", "USD"]).labels == ("EUR", "USD")
    assert field_of(rows, anyOf=[{"const": "EUR"}, {"type": "null"}]).labels == ("EUR", None)
    assert field_of(rows, type="array", items={"enum": ["EUR", "USD"]}).kind is Kind.TAGS
    assert field_of([("pay 5", "5")], type=["integer", "null"]).type == "integer"
    assert field_of([("on 1 May 2020", "2020-05-01")], type="string", format="date").type == "date"


def test_spellings_of_one_label_are_merged_but_grades_are_not():
    labels = ["Billing", "billing ", "billing", "billing", "A", "A-"]
    assert field_of([("text", label) for label in labels]).labels == ("A", "A-", "billing")


def test_too_many_labels_are_refused():
    with pytest.raises(RequestError, match="'field' has 1,001 labels"):
        field_of([], enum=list(range(1001)))
