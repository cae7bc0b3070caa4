"""Score texts, with numpy: python perplexity.py MODEL"""

import sys

import numpy as np

import reame

with reame.Engine(sys.argv[1]) as engine:
    for text in ("The cat sat on the mat.", "Mat the on sat cat the."):
        reply = engine.complete(np.array(engine.tokenize(text)), max_tokens=0, prompt_logprobs=True)
        # The first token has nothing before it, and so no score.
        print(f"{np.exp(-np.nanmean(reply.logprobs.values)):.0f} {text}")
