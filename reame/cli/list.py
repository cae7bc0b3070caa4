"""`reame list`: the catalog."""

import sys


def list_models() -> None:
    """Show the catalog, and which models are downloaded."""
    from rich.console import Console
    from rich.table import Column, Table

    from reame.models import CATALOG, is_pulled

    whole = (Column(title, no_wrap=True) for title in ("NAME", "QUANT", "PULLED"))
    table = Table(*whole, "LICENCE", "NOTES", box=None, pad_edge=False)
    for entry in CATALOG:
        notes = entry.notes if entry.checked else f"{entry.notes} (untested)"
        pulled = "yes" if is_pulled(entry) else "no"
        table.add_row(entry.name, entry.quant, pulled, entry.licence or "see its page", notes)
    # In a pipe nothing wraps, so that grep finds a model's whole row.
    Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 1000).print(table)
