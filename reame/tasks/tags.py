"""The source tags by which the cache's entries for a task, or for one of its examples, are erased."""

from collections.abc import Collection

# Each erasure rewrites the cache's index. Past this many, it is cheaper to compute the task's states again.
_MOST_ERASURES = 8


def task_tag(name: str) -> str:
    return f"task:{name}"


def example_tag(example_id: str) -> str:
    """Examples may share it: the log keeps it for ever, and a whole id would confirm a guess at the text."""
    return f"example:{example_id[-4:]}"


def tags_covering(name: str, example_ids: Collection[str]) -> list[str]:
    """Forgetting these takes the examples' states, by whichever model and settings they were computed."""
    return [task_tag(name)] if len(example_ids) > _MOST_ERASURES else sorted({*map(example_tag, example_ids)})
