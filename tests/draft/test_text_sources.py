"""The sources that read text, on SmolLM2's real vocabulary."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reame import _native
from tests.support.scripted import scripted_backend


@pytest.fixture(scope="module")
def continuation(smollm2):
    model = _native.Model(str(smollm2), use_mmap=True)
    tokenizer, spelling = _native.Tokenizer(model), _native.Spelling(_native.LlamaBackend(model, cells=64))

    def follows(source_type, text, expected):
        """Whether a source drafts `expected` after `text`, in the tokens that the tokenizer gives it."""
        source, context = source_type(spelling), tokenizer.encode(text)
        whole = tokenizer.encode(text + expected)
        assert whole[: len(context)] == context
        guesses = (source.guess(whole[:length]) for length in range(len(context), len(whole)))
        return [guess and guess.token for guess in guesses] == whole[len(context) :]

    return follows


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. Apple\n2. Banana", "\n3."),
        ("8) Austria\n9) Belgium", "\n10)"),
        ("1. One thing\n\n2. Another thing", "\n\n3."),
        ("Fruit:\n- Apple\n- Banana", "\n-"),
        ("Steps:\n    * wash\n    * rinse", "\n    *"),
        ("| Mars | red |\n| Venus", " |"),
        ("| Mars | red |\n| Venus | white", " |\n|"),
    ],
)
def test_form_drafts_numbers_bullets_indentation_and_table_rows(continuation, text, expected):
    assert continuation(_native.FormSource, text, expected)


def test_form_has_nothing_to_say_about_prose(continuation):
    assert not continuation(_native.FormSource, "Slowly, he left.\nQuickly", ",")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[{"name": "Ann", "city": "Oslo", "age": 3}, {"name": "Bob", "city": "New York', '", "age":'),
        ('{\n  "price": 10.50,\n  "unit": "kg"\n}\n{\n  "price": 7.25', ',\n  "unit": "'),
        ("Daten\nabsender: 'Krug'\nort: 'Ulm'\nabsender: 'Lindemann", "'\nort:"),
    ],
)
def test_a_new_value_is_followed_by_the_next_key_of_the_last_record(continuation, text, expected):
    assert continuation(_native.RecordSource, text, expected)


def test_a_word_is_completed_from_the_document_although_its_tokens_differ(continuation):
    assert continuation(_native.WordSource, 'She moved to Dresden last year.\n{"city": "D', "resden")
    assert continuation(_native.WordSource, 'It cost $470.89 in all.\n{"total": 4', "70.89")


def test_a_copied_passage_is_taken_up_again_after_a_corrected_word(continuation):
    assert continuation(
        _native.WordSource,
        "We moved the weekly meetign because of rain.\nWe moved the weekly meeting",
        " because",
    )


@pytest.mark.parametrize("source_type", [_native.FormSource, _native.RecordSource, _native.WordSource])
@settings(deadline=None, max_examples=300)
@given(text=st.text("ab19 \n\t.,:-|\"'=é\0", max_size=60))
def test_any_text_gets_a_real_token_or_no_guess(source_type, text):
    guess = source_type(_native.Spelling(scripted_backend())).guess(list(text.encode()) * 2)
    assert guess is None or (0 <= guess.token < 256 and 0 < guess.share <= 1)
