"""Answers as real models write them, said by the scripted backend."""

import json

import pytest

from reame import _native
from reame.reply import Piece
from reame.request.messages import read_messages
from reame.request.options import Options
from reame.request.prompts import Encoder
from tests.support.chats import QUESTION, WEATHER, saying

GPT_OSS, LFM, QWEN, GEMMA = "openai-gpt-oss-120b", "LFM2.5-8B-A1B", "Qwen3.5-4B", "google-gemma-4-31B-it"
ANALYSIS = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
FINAL = "<|channel|>final<|message|>"


def answer(model, text, **options):
    with saying(model, text, temperature=0, **options) as engine:
        stream = engine.stream(QUESTION, temperature=0, **options)
        streamed = Piece.join(list(stream.pieces()))
    assert streamed == stream.result().piece
    return stream.result()


@pytest.mark.parametrize(
    ("name", "text", "thought"),
    [
        (GPT_OSS, f"{ANALYSIS}{FINAL}Sunny.", "Hm."),
        (GPT_OSS, f"{FINAL}Sunny.", ""),
        (GPT_OSS, "Sunny.", ""),
        (LFM, "<think>Hm.</think>Sunny.", "Hm."),
        (LFM, "Sunny.", ""),
        ("LFM2.5-Instruct", "<think>Hm.</think>Sunny.", "Hm."),
        ("ByteDance-Seed-OSS", "<seed:think>Hm.</seed:think>Sunny.", "Hm."),
        ("deepseek-ai-DeepSeek-R1-Distill-Llama-8B", "Hm.\n</think>\n\nSunny.", "Hm."),
        ("mistralai-Ministral-3-14B-Reasoning-2512", "[THINK]Hm.[/THINK]Sunny.", "Hm."),
        ("muse-glimmer", " to=self<|message|>Hm.<|eom|><|start|>assistant to=user<|message|>Sunny.", "Hm."),
        ("meetkai-functionary-medium-v3.2", "all\nSunny.", ""),
        ("CohereForAI-c4ai-command-r7b-12-2024-tool_use", "<|START_RESPONSE|>Sunny.<|END_RESPONSE|>", ""),
    ],
)
def test_thoughts_that_nobody_asked_for_and_markers_stay_out_of_the_content(model_with, name, text, thought):
    reply = answer(model_with(name), text)
    assert (reply.reasoning, reply.text) == (thought, "Sunny.")


@pytest.mark.parametrize(
    ("name", "before"),
    [
        (GPT_OSS, f"<|start|>assistant{FINAL}"),
        (LFM, "assistant\n<think></think>"),
        ("LFM2.5-Instruct", "assistant\n"),
        (QWEN, "assistant\n<think>\n\n</think>\n\n"),
        (GEMMA, "model\n<|channel>thought\n<channel|>"),
        ("deepseek-ai-DeepSeek-R1-Distill-Llama-8B", "<think>\n</think>"),
        ("Kimi-K3", "<|open|>think<|sep|><|close|>think<|sep|><|open|>response<|sep|>"),
        ("meta-llama-Llama-3.2-3B-Instruct", "assistant<|end_header_id|>\n\n"),
    ],
)
def test_labels_and_an_unfinished_reply_stand_where_the_answer_does(model_with, name, before):
    tokenizer = _native.Tokenizer(_native.Model(str(model_with(name))))

    def prompt(messages, **options):
        encoded = Encoder(tokenizer, 2**31, False).encode(read_messages(messages), Options.parse(options))
        return tokenizer.decode(encoded.tokens).decode()

    assert prompt(QUESTION, labels=["a", "b"]).endswith(f"{before}The best label for this is")
    unfinished = [*QUESTION, {"role": "assistant", "content": "It is"}]
    assert prompt(unfinished, continue_final_message=True).endswith(f"{before}It is")


@pytest.mark.parametrize("speculation", ["auto", "off"])
@pytest.mark.parametrize(
    ("name", "thought"),
    [
        (GPT_OSS, "Hm.<|end|>"),
        (LFM, "Hm.</think>"),
        (QWEN, "Hm.\n</think>"),
        (GEMMA, "Hm.<channel|>"),
        ("muse-glimmer", "Hm.<|eom|>"),
    ],
)
def test_a_schema_holds_for_the_answer_with_or_without_a_thought(model_with, name, thought, speculation):
    options = {"schema": {"const": {"a": 1}}, "settings": {"speculation": speculation}}
    for thinking in (False, True):
        with saying(model_with(name), f"{thought}Sunny.", thinking=thinking, **options) as engine:
            reply = engine.chat(QUESTION, schema=options["schema"], thinking=thinking, temperature=0)
        assert (reply.reasoning, reply.text) == ("Hm." * thinking, '{"a": 1}')


CALLS = {
    GPT_OSS: f"{ANALYSIS}<|channel|>commentary to=functions.weather "
    '<|constrain|>json<|message|>{"city": "CITY"}',
    LFM: '<think>Hm.</think><|tool_call_start|>[weather(city="CITY")]<|tool_call_end|>',
    QWEN: "<tool_call>\n<function=weather>\n<parameter=city>\nCITY\n</parameter>\n</function>\n</tool_call>",
    GEMMA: '<|tool_call>call:weather{city:<|"|>CITY<|"|>}<tool_call|>',
    "Qwen-Qwen3-0.6B": '<tool_call>\n{"name": "weather", "arguments": {"city": "CITY"}}\n</tool_call>',
    "meta-llama-Llama-3.2-3B-Instruct": '{"name": "weather", "parameters": {"city": "CITY"}}',
    "mistralai-Mistral-Nemo-Instruct-2407": "[TOOL_CALLS]"
    '[{"name": "weather", "arguments": {"city": "CITY"}, "id": "abcdefghi"}]',
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_read_in_the_templates_own_form(model_with, name):
    reply = answer(model_with(name), CALLS[name].replace("CITY", "Turin"), tools=[WEATHER])
    assert [(call.name, json.loads(call.arguments)) for call in reply.tool_calls] == [
        ("weather", {"city": "Turin"})
    ]
    assert (reply.text, reply.finish_reason) == ("", "tool_calls")


def test_a_marker_in_a_tools_schema_is_a_value_like_any_other(model_with):
    name = "Qwen-Qwen3-0.6B"
    tool = json.loads(json.dumps(WEATHER).replace("Turin", "<think>"))
    reply = answer(model_with(name), CALLS[name].replace("CITY", "<think>"), tools=[tool])
    assert json.loads(reply.tool_calls[0].arguments) == {"city": "<think>"}
