"""Drives the native engine one step at a time, so that a test decides what arrives when."""

from collections import defaultdict

from reame import _native
from tests.support.scripted import scripted_backend

ROOT = bytes(32)


class Stepper:
    def __init__(self, backend=None, *, parallel=4, **script):
        self.backend = backend or scripted_backend(**script)
        self.engine = _native.Engine(self.backend, parallel=parallel, has_store=False)
        self.finished = {}
        self.chunks = defaultdict(list)
        self._last_id = 0

    def submit(self, prompt, max_tokens=8, *, root=ROOT, temperature=0, seed=0, repeatable=True, **request):
        self._last_id += 1
        sampling = _native.SamplingOptions(temperature=temperature, seed=seed, repeatable=repeatable)
        self.engine.submit(
            _native.Request(
                id=self._last_id,
                prompt=prompt,
                root=root,
                max_tokens=max_tokens,
                sampling=sampling,
                **request,
            )
        )
        return self._last_id

    def step(self, count=1):
        for _ in range(count):
            worked = self.engine.step()
            for event in self.engine.events(wait=False):
                self.chunks[event.id].append(event.data)
                if isinstance(event, _native.Finished):
                    self.finished[event.id] = event
        return worked

    def drain(self):
        for _ in range(100_000):
            if not self.step():
                return
        raise AssertionError("the engine never came to rest")

    def run(self, *arguments, **request):
        request_id = self.submit(*arguments, **request)
        self.drain()
        finished = self.finished[request_id]
        assert finished.error == ""
        return finished

    @property
    def computed(self):
        """How many tokens have gone through the model."""
        return sum(self.backend.passes)


def accepted(finished):
    return sum(count.accepted for count in finished.tally.drafts.values())


def drafted(finished):
    return sum(count.drafted for count in finished.tally.drafts.values())


def alone(prompt, max_tokens=8, *, script=None, **request):
    """The tokens that a request gets on an engine of its own."""
    return Stepper(**script or {}).run(prompt, max_tokens, **request).tokens
