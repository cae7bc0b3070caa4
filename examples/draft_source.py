"""Draft with a Python function: python draft_source.py MODEL"""

import sys

import reame


def go_round_again(tokens):
    """Given the tokens so far, as a numpy array, proposes that the last four repeat."""
    return tokens[-4:].tolist() * 3


with reame.Engine(sys.argv[1], draft_sources=[go_round_again]) as engine:
    print(engine.complete(" red blue green pink" * 8 + " red blue", max_tokens=40, temperature=0).text)
    print(engine.stats().drafts["custom-1"])
