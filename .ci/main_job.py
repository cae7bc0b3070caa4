"""Extracts from two notes, with a restart in between, and checks which libraries did the work.

python main_job.py MODEL.gguf [BACKEND]
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import reame

SCHEMA = {"type": "object", "properties": {"city": {"type": "string", "maxLength": 12}}, "required": ["city"]}


def extract(model, city):
    with reame.Engine(model, context_length=256) as engine:
        prompt = f'Give the city as JSON, under the key "city".\nNote: I live in {city}.\nJSON: '
        reply = engine.complete(prompt, schema=SCHEMA, temperature=0, max_tokens=16)
    assert json.loads(reply.text) == {"city": city}, reply.text
    return reply.usage


def loaded_libraries():
    mapped = (Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines())
    return {path for path in mapped if path.name.startswith(("libreame", "libggml", "libllama"))}


def main(model, backend=""):
    with tempfile.TemporaryDirectory() as os.environ["REAME_HOME"]:
        first, second = extract(model, "Paris"), extract(model, "Rome")
    assert first.cached_tokens == 0 < second.cached_tokens

    libraries = loaded_libraries()
    assert {path.parent for path in libraries} == {Path(reame.__file__).resolve().parent}, libraries
    [chosen] = [path.name for path in libraries if "ggml-cpu" in path.name]
    assert backend in chosen, chosen
    print(f"{chosen}: {second.cached_tokens} of {second.prompt_tokens} tokens restored")


if __name__ == "__main__":
    main(*sys.argv[1:])
