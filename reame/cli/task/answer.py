"""`reame run MODEL --task NAME TEXT`."""

from reame.cli import terminal
from reame.cli.loading import load_engine
from reame.config import Settings
from reame.config.home import home
from reame.errors import ConfigError


def answer_by_task(settings: Settings, name: str, words: str | None, encoding: str | None) -> None:
    from reame.batch.learning.defining import PROMPT
    from reame.batch.question import as_text
    from reame.batch.template import Template
    from reame.cli.task.finding import existing
    from reame.tasks.store import TaskStore

    prompt = existing(TaskStore(home()), name).definition().metadata.get(PROMPT)
    if not (text := as_text("\n\n".join(filter(None, [as_text(terminal.read_piped(encoding)), words])))):
        raise ConfigError("There is nothing to answer. Give a text, or pipe one in.")
    # The examples have the prompt's fixed words around them.
    if isinstance(prompt, str) and len((template := Template(prompt)).columns) == 1:
        text = template.fill({template.columns[0]: text})
    with load_engine(settings) as engine:
        answer = engine.tasks.get(name).answer(text, user=terminal.TAG)
    print(answer.text, flush=True)
    for field, found in answer.fields.items():
        confidence = "" if found.confidence is None else f", confidence {found.confidence:.2f}"
        terminal.note(
            found.problem or f"{field}: {found.source}{confidence}, {'not ' * (not found.sure)}sure"
        )
