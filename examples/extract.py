"""Turn notes into typed records: python extract.py MODEL"""

import sys

from pydantic import BaseModel, Field

import reame


class Person(BaseModel):
    name: str = Field(max_length=40)
    city: str = Field(max_length=40)


NOTES = ["Ada has lived in Turin since May.", "After the war, Nils settled in Malmo."]
# What every request shares comes first, so that it is computed once.
RULES = "Give the person's name and city as JSON."

with reame.Engine(sys.argv[1]) as engine:
    prompts = ([{"role": "user", "content": note}] for note in NOTES)
    for reply in engine.map(prompts, system=RULES, schema=Person, temperature=0):
        print(repr(reply.parsed), f"({reply.usage.cached_tokens} tokens reused)")
