"""Learns a task's fields from the hidden states of its examples. It runs no model and stores nothing."""

from reame.tasks.readouts.equality import same_value
from reame.tasks.readouts.examples import Example, Field, Kind
from reame.tasks.readouts.fitting import fit
from reame.tasks.readouts.kinds import fields_of
from reame.tasks.readouts.readout import VERSION, Readout
from reame.tasks.readouts.results import Doubt, FieldReport, Guess, Prediction
from reame.tasks.readouts.states import Layout, Reader, States
from reame.tasks.readouts.tfidf import most_varied

__all__ = [
    "VERSION",
    "Doubt",
    "Example",
    "Field",
    "FieldReport",
    "Guess",
    "Kind",
    "Layout",
    "Prediction",
    "Reader",
    "Readout",
    "States",
    "fields_of",
    "fit",
    "most_varied",
    "same_value",
]
