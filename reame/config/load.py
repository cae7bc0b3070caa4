"""Layers the caller's values over the variables, and those over the INI file."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reame.config.ini import Assignment, read_ini
from reame.config.kinds import Location, ModelName
from reame.config.settings import SPECS, Settings, Spec
from reame.errors import ConfigError

_BY_INI_KEY = {(spec.section, spec.key): spec for spec in SPECS.values()}


def load_settings(overrides: Mapping[str, object], config_file: Path | None = None) -> Settings:
    """Take each setting from `overrides` (where None means unset), else its variable, else the file."""
    values = _from_file(config_file) if config_file else {}
    values |= _from_variables()
    values |= _from_overrides(overrides)
    return Settings(**values, unset=frozenset(SPECS.keys() - values.keys()))


def _from_overrides(overrides: Mapping[str, object]) -> dict[str, Any]:
    for name in overrides:
        if name not in SPECS:
            nearest = difflib.get_close_matches(name, SPECS, n=1, cutoff=0)[0]
            raise ConfigError(f"There is no setting '{name}'. Did you mean '{nearest}'?")
    return {name: value for name, value in overrides.items() if value is not None}


def _from_variables() -> dict[str, Any]:
    return {
        spec.name: spec.parse(value, spec.variable)
        for spec in SPECS.values()
        if (value := os.environ.get(spec.variable))
    }


def _from_file(path: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for entry in read_ini(path):
        place = (entry.section, entry.key)
        source = f"{entry.where}: [{entry.section}] {entry.key}"
        if place not in _BY_INI_KEY:
            raise ConfigError(_unknown_key(entry))
        if not entry.value:
            continue
        spec = _BY_INI_KEY[place]
        value = _anchor(spec, spec.parse(entry.value, source), path.absolute().parent)
        if values.setdefault(spec.name, value) != value:
            raise ConfigError(f"{source} was already given another value. Keep one of the two.")
    return values


def _anchor(spec: Spec, value: Any, folder: Path) -> object:
    """Make a relative path relative to the file, so that it means the same from every working directory."""
    if isinstance(spec.kind, Location):
        return folder / value
    if isinstance(spec.kind, ModelName):
        # os.path.exists, unlike Path.exists, is False for a name that is too long or out of reach.
        is_path = value.startswith(".") or value.lower().endswith(".gguf") or os.path.exists(folder / value)  # noqa: PTH110
        return str(folder / value) if is_path else value
    return value


def _unknown_key(entry: Assignment) -> str:
    def likeness(place: tuple[str, str]) -> tuple[float, bool]:
        # People write a setting's own name (cache_mb) or its flag (ctx) for its key (max_size_mb).
        spec = _BY_INI_KEY[place]
        names = [place[1], spec.name, (spec.flag or "").lstrip("-")]
        ratio = max(difflib.SequenceMatcher(None, entry.key, name).ratio() for name in names)
        return ratio, place[0] == entry.section

    section, key = max(_BY_INI_KEY, key=likeness)
    place = f"in [{entry.section}]" if entry.section else "outside a section"
    return f"{entry.where}: there is no key '{entry.key}' {place}. Did you mean '{key}' in [{section}]?"
