"""Finds a model by name, downloading and converting it when it is not here yet."""

from reame.models.catalog import CATALOG, CatalogEntry
from reame.models.local import LocalModel
from reame.models.resolver import is_pulled, resolve

__all__ = ["CATALOG", "CatalogEntry", "LocalModel", "is_pulled", "resolve"]
