import pytest

from reame import ConfigError
from reame.batch.template import Template


def test_json_in_a_prompt_and_braces_in_a_value_stay_text():
    template = Template('Like {"a": {"b": 1}} or {} or {{x}}: { title }')
    assert template.columns == ["title"]
    assert template.fill({"title": r"{title} \1"}) == r'Like {"a": {"b": 1}} or {} or {x}: {title} \1'


def test_a_prompt_needs_a_column():
    with pytest.raises(ConfigError, match="single braces"):
        Template("Tag: {{title}}")


@pytest.mark.parametrize(
    ("prompt", "better", "moved"),
    [
        ('Ticket: "{title}". Which team?', 'Which team?\nTicket: "{title}".', 11),
        (
            "{a}\nKeep to the rules of the house, always.\nB: {b}",
            "Keep to the rules of the house, always.\n{a}\nB: {b}",
            39,
        ),
        ("Tag it.\nTitle: {title}\nBody: {body}.", "Tag it.\nTitle: {title}\nBody: {body}.", 0),
    ],
)
def test_instructions_after_a_column_move_to_the_front(prompt, better, moved):
    assert Template(prompt).cached_order() == (better, moved)
