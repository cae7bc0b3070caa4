"""Fits a read-out to a task's examples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reame.errors import RequestError
from reame.tasks.readouts.arrays import Array
from reame.tasks.readouts.blas import one_thread
from reame.tasks.readouts.examples import Example, Field
from reame.tasks.readouts.labels.fitting import LabelFitting, Labels
from reame.tasks.readouts.labels.targets import Targets
from reame.tasks.readouts.neighbours import LANDMARKS, Neighbours, Pooling
from reame.tasks.readouts.readout import Readout
from reame.tasks.readouts.spans.fitting import SpanFitting
from reame.tasks.readouts.states import Layout, Reader, States
from reame.tasks.readouts.twins import Twins

_GROWTH = 1.25  # Settings are chosen again when the examples have grown by this factor.


def fit(
    fields: Sequence[Field], examples: Sequence[Example], reader: Reader, previous: Readout | None = None
) -> Readout:
    """The same arguments give the same read-out.

    `previous` saves most of the work if a few examples were added since. If any was changed or removed,
    nothing of it is kept.
    """
    if not examples:
        raise RequestError("A task needs at least one example to learn from.", "examples")
    targets = [Targets.of(field, examples) for field in fields if field.is_chosen]
    targets = [each for each in targets if len(each.given)]
    chosen = [each.field for each in targets]
    copied = [field for field in fields if field.is_copied and any(e.weight(field) for e in examples)]
    fingerprints = np.array([np.frombuffer(example.fingerprint, np.uint8) for example in examples])
    if previous and not _can_extend(previous, chosen, copied, fingerprints):
        previous = None

    texts = [example.text for example in examples]
    layout = previous.layout if previous else Layout.of(reader, texts, per_token=bool(copied))
    texts += [name for each in targets for name in each.names]
    states = reader.states(texts, layout)

    twins = Twins.of(examples)
    with one_thread:
        spans = labels = None
        if copied:
            fitting = SpanFitting(copied, examples, states, layout, twins)
            known = previous and previous.spans and (previous.spans, len(previous.fingerprints))
            spans = fitting.extend(*known) if known else fitting.fit()
        pooled = [States(each.mean, each.last) for each in states]
        if targets:
            neighbours, labels = _fit_labels(
                LabelFitting(targets, texts, pooled, layout.layers, twins), previous
            )
        else:
            layer = spans.settings.layer if spans else layout.layers[len(layout.layers) // 2]
            pooling = Pooling(layer, with_last=False)
            compared = np.sort(np.random.default_rng(0).permutation(len(examples))[:LANDMARKS])
            neighbours = Neighbours.of(pooling, pooling.rows(pooled, layout.layers), compared, twins.families)
    chosen_from = previous.chosen_from if previous else len(examples)
    return Readout(tuple(fields), layout, neighbours, labels, spans, fingerprints, chosen_from)


def _fit_labels(fitting: LabelFitting, previous: Readout | None) -> tuple[Neighbours, Labels]:
    if previous and previous.labels:
        settings = {name: head.settings for name, head in previous.labels.heads.items()}
        return fitting.fit(previous.neighbours.pooling, settings)
    return fitting.fit(*fitting.choose())


def _can_extend(
    previous: Readout, chosen: Sequence[Field], copied: Sequence[Field], fingerprints: Array
) -> bool:
    were_chosen = [head.scale.field for head in previous.labels.heads.values()] if previous.labels else []
    were_copied = [copier.field for copier in previous.spans.copiers] if previous.spans else []
    return (
        len(fingerprints) < _GROWTH * previous.chosen_from
        and np.array_equal(previous.fingerprints, fingerprints[: len(previous.fingerprints)])
        and [replace(field, labels=()) for field in chosen] == [replace(f, labels=()) for f in were_chosen]
        and list(copied) == were_copied
    )
