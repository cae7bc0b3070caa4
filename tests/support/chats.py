"""A model whose template has tools and thinking, and which says whatever a test wants."""

from contextlib import contextmanager

import gguf

from reame import _native, _testing
from tests.support import tiny_models
from tests.support.scripted import scripted_engine

# They take the places of the bytes from 1 on.
MARKERS = ["<call>", "</call>", "<think>", "</think>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]
TEMPLATE = (
    "{% if tools %}<|im_start|>system\n"
    "{% for tool in tools %}{{ tool | tojson }}\n{% endfor %}<|im_end|>\n{% endif %}"
    "{% for message in messages %}<|im_start|>{{ message.role + '\n' }}"
    "{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}"
    "{{ message.content or '' }}"
    "{% for call in message.tool_calls or [] %}"
    '<call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</call>'
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\n' }}"
    "{% if not enable_thinking %}<think></think>{% endif %}{{ mood or '' }}{% endif %}"
)
WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Gives the weather in a city.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string", "enum": ["Turin", "Oslo"]}},
            "required": ["city"],
        },
    },
}
CLOCK = {"type": "function", "function": {"name": "clock"}}
QUESTION = [{"role": "user", "content": "What is the weather in Turin?"}]


def write_talker(path):
    def build(model):
        facts = model.writer.kv_data[0]
        for token, marker in enumerate(MARKERS, start=1):
            facts[gguf.Keys.Tokenizer.LIST].value[token] = marker
            facts[gguf.Keys.Tokenizer.TOKEN_TYPE].value[token] = gguf.TokenType.CONTROL
        facts[gguf.Keys.Tokenizer.CHAT_TEMPLATE].value = TEMPLATE
        tiny_models.dense(model)

    return tiny_models.write_gguf(path, "talker", "llama", build)


@contextmanager
def saying(model, text, prompt=QUESTION, settings=None, **options):
    """An engine that answers this request with `text`, as far as the request's constraints allow."""
    tokenizer = _native.Tokenizer(_native.Model(str(model)))
    pieces = [tokenizer.decode([token]) for token in range(tiny_models.VOCABULARY_SIZE)]
    controls = [token for token, piece in enumerate(pieces) if piece.startswith(b"<") and len(piece) > 1]

    def start(script):
        backend = _testing.ScriptedBackend(
            pieces, controls=controls, ends=[tiny_models.IM_END], script=script
        )
        return scripted_engine(backend, tokenizer=tokenizer, cache_mb=0, **settings or {})

    with start([]) as engine:
        length = engine.submit(prompt, **options | {"max_tokens": 1}).result().usage.prompt_tokens
    with start([0] * length + tokenizer.encode(text, begins=False) + [tiny_models.IM_END]) as engine:
        yield engine
