"""Puts a chat, a completion or a response to a task."""

from reame.engine import Engine
from reame.errors import RequestError
from reame.generation import Generation
from reame.protocol.requests import EngineOptions
from reame.request.messages import Conversation
from reame.request.prompts import Prompt, read_prompt
from reame.tasks.definition import AnswerKeywords

# Clients send these by habit, and a task gives its one best answer whatever they are.
_NO_BEARING = {
    *("temperature", "top_p", "top_k", "min_p", "seed", "max_tokens", "prediction", "system"),
    *("presence_penalty", "frequency_penalty", "repeat_penalty", "parallel_tool_calls", "tenant"),
}
_IDLE: tuple[object, ...] = (None, False, "", [], ())
_IDLE_BY_NAME = {"conclave": 1, "n": 1, "tool_choice": "auto"}


def submit_to_task(engine: Engine, name: str, prompt: Prompt, options: EngineOptions) -> Generation:
    """Whatever would change the form of the answer is refused."""
    passed_on = {key: value for key, value in options.items() if key in AnswerKeywords.__annotations__}
    for key, value in options.items():
        is_idle = any(
            value == idle and type(value) is type(idle) for idle in (*_IDLE, _IDLE_BY_NAME.get(key))
        )
        if not (is_idle or key in _NO_BEARING or key in passed_on):
            raise RequestError(
                f"Invalid {key}: it cannot be combined with a task, which shapes its own answer.", key
            )
    return engine.tasks.get(name, tenant=options["tenant"]).submit(_text(prompt), **passed_on)


def _text(prompt: Prompt) -> str:
    """A task answers one text. Chat clients send their system prompt and history all the same."""
    match read_prompt(prompt):
        case str(text):
            return text
        case Conversation(messages=[*_, last]) if last.role == "user":
            return last.content
        case Conversation():
            raise RequestError("A task answers the last message, which must be the user's.", "messages")
    raise RequestError("A task takes text, and not token ids.", "prompt")
