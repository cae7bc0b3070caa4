"""Stream two answers at once, in shared passes: python concurrent_streams.py MODEL"""

import asyncio
import sys

import reame


async def answer(engine, country):
    question = [{"role": "user", "content": f"What is the capital of {country}?"}]
    with engine.stream(question, max_tokens=16, temperature=0) as generation:  # Leaving it stops the request.
        async for text in generation:
            print(f"{country}: {text!r}")


async def main(engine):
    await asyncio.gather(answer(engine, "France"), answer(engine, "Japan"))


with reame.Engine(sys.argv[1]) as engine:
    asyncio.run(main(engine))
