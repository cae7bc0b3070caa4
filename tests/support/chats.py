"""A model whose template has tools and thinking, and which says whatever a test wants."""

from contextlib import contextmanager
from functools import partial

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


def scripted_speaker(model):
    """A function that starts a scripted engine with the vocabulary and the template of `model`."""
    loaded = _native.Model(str(model))
    tokenizer = _native.Tokenizer(loaded)
    pieces, *flags = zip(*_testing.vocabulary_of(loaded), strict=True)
    controls, ends = ([token for token, is_set in enumerate(each) if is_set] for each in flags)

    def start(text="", after=0, rewinds=True, **settings):
        """It says `text` from the position `after` on."""
        script = [0] * after + tokenizer.encode(text, begins=False) + ends[-1:]
        backend = _testing.ScriptedBackend(
            pieces, controls=controls, ends=ends, script=script, cells=4096, block_tokens=64, rewinds=rewinds
        )
        return scripted_engine(backend, tokenizer=tokenizer, **settings)

    return start


@contextmanager
def saying(model, text, prompt=QUESTION, settings=None, **options):
    """An engine that answers this request with `text`, as far as the request's constraints allow."""
    start = partial(scripted_speaker(model), cache_mb=0, **settings or {})
    with start() as engine:
        length = engine.submit(prompt, **options | {"max_tokens": 1}).result().usage.prompt_tokens
    with start(text, after=length) as engine:
        yield engine
