"""Answers the fields that no read-out does, by prompting the model with examples as turns of a chat."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from reame.errors import RequestError
from reame.generation import Generation
from reame.memory.tiers import CacheAccess
from reame.request.messages import Conversation, Message
from reame.runtime.runtime import Runtime
from reame.tasks.definition import Definition
from reame.tasks.forms import Said, form_for
from reame.tasks.pace import Pace
from reame.tasks.readouts.equality import same_value
from reame.tasks.readouts.examples import Example, Field
from reame.tasks.readouts.tfidf import TfIdf

# Up to here, all the examples are turns of every prompt. Beyond, they would cost more than they teach.
_FEW_EXAMPLES = 16
_FEW_CHARACTERS = 4000
_CANDIDATES = 2000
"""The nearest example is looked for among so many of the latest."""
_TOO_LONG = "context_length_exceeded"


def are_few(examples: Sequence[Example]) -> bool:
    return len(examples) <= _FEW_EXAMPLES and sum(len(each.text) for each in examples) <= _FEW_CHARACTERS


class Prompter:
    def __init__(
        self, runtime: Runtime, definition: Definition, fields: Sequence[Field], examples: Sequence[Example]
    ) -> None:
        self.fields = fields
        self.form = form_for(fields, definition.json_schema, examples, runtime.vocabulary.bytes_of)
        self._dispatcher = runtime.dispatcher
        self._instruction = definition.instruction
        known = [sum(bool(example.weight(field)) for field in fields) for example in examples]
        self._shows_all = are_few(examples) and any(field.is_chosen or field.is_copied for field in fields)
        least = (
            1 if self._shows_all else max([1, *known])
        )  # A turn that lacks a field would teach to omit it.
        self._examples = [each for each, count in zip(examples, known, strict=True) if count >= least]
        del self._examples[:-_CANDIDATES]

    def start(
        self,
        text: str,
        options: Mapping[str, Any],
        access: CacheAccess,
        shown: Sequence[Example] | None = None,
    ) -> Generation:
        """Examples are left out where the context has no room for them."""
        if shown is None:
            shown = self._examples if self._shows_all else self._nearest(text)
        messages = [Message("system", self._instruction)] if self._instruction else []
        for example in shown:
            messages += [Message("user", example.text), Message("assistant", self.form.write(example.values))]
        # A recurrent model can resume only where it has kept its state.
        conversation = Conversation([*messages, Message("user", text)], [(len(messages), 0)])
        try:
            given = {"temperature": 0, **self.form.options, **options}
            return self._dispatcher.generate_within(access, conversation, given)
        except RequestError as error:
            if error.code != _TOO_LONG or not shown:
                raise
        return self.start(text, options, access, shown[: len(shown) // 2])

    def outdoes(self, rivals: Mapping[str, float], access: CacheAccess, pace: Pace) -> dict[str, float]:
        """The accuracy of each field on which it beats its rival's.

        Each half of the examples is answered with the other as its turns, which are so computed only twice.
        It stops as soon as no field can win any more.
        """
        fields = [field for field in self.fields if field.name in rivals]
        trials = {field.name: sum(bool(each.weight(field)) for each in self._examples) for field in fields}
        at_best = dict(trials)
        halves = self._examples[::2], self._examples[1::2]
        for shown, example in ((shown, each) for asked, shown in (halves, halves[::-1]) for each in asked):
            if not (fields := [f for f in fields if at_best[f.name] / trials[f.name] > rivals[f.name]]):
                break
            said = self._try(example.text, shown, access, pace)
            for field in (field for field in fields if example.weight(field)):
                answer = field.items(said[field.name][0]) if field.name in said else None
                if answer is None or not same_value(answer, field.items(example.values[field.name])):
                    at_best[field.name] -= 1
        scores = {field.name: at_best[field.name] / trials[field.name] for field in fields}
        return {name: score for name, score in scores.items() if score > rivals[name]}

    def _try(self, text: str, shown: Sequence[Example], access: CacheAccess, pace: Pace) -> Said:
        while True:
            with pace.attempt() as (tier, stop):
                generation = self.start(text, {"service_tier": tier}, access, shown)
                with stop.stopping(generation.cancel):
                    reply = generation.result()
                stop.check()
                return self.form.read(reply)

    def _nearest(self, text: str) -> Sequence[Example]:
        if len(self._examples) < 2:
            return self._examples
        weigh, rows = self._index
        return [self._examples[(rows @ weigh([text]).T).toarray().argmax()]]

    @cached_property
    def _index(self) -> tuple[TfIdf, Any]:
        weigh = TfIdf.of(texts := [example.text for example in self._examples])
        return weigh, weigh(texts)
