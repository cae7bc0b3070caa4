"""The kinds of users' data that lie beside the cache, such as saved sessions.

Each registers by name and is imported when it is needed. So an erasure reaches all of them, whichever parts
of Reame the program has imported.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from reame.memory.erasure.log import Erasure
    from reame.memory.index.table import Totals
    from reame.memory.ownership import Scope


class UserData(ABC):
    """Users' text that is never evicted. It is made from the path of REAME_HOME, and may raise OSError."""

    title: ClassVar[str]
    """What messages call it, in the plural."""
    counted_when_none: ClassVar[bool] = False
    """Whether an erasure that takes none still reports a count."""

    @abstractmethod
    def erase(self, scope: "Scope") -> int:
        """Removes all that has the scope's tag, and says how many there were."""

    @abstractmethod
    def totals(self) -> "Totals": ...

    def catch_up(self, erasure: "Erasure") -> None:  # noqa: B027
        """Removes what this process may have written while another was erasing."""

    def dependents(self, erasure: "Erasure") -> Iterable["Scope"]:
        """The cache's entries that were computed from what the erasure is about to take, but lack its tag."""
        return ()

    def expire(self, unused_since: float) -> None:  # noqa: B027
        """Removes what `retain` no longer covers."""

    def verify(self) -> dict[str, bool]:
        """The name of each item that was checked, and whether it can be read."""
        return {}


_CLASSES: dict[str, str] = {}


def register(kind: str, user_data: str) -> None:
    """`user_data` names a subclass of UserData, as "module:Class"."""
    _CLASSES[kind] = user_data


def open_user_data(home: Path) -> dict[str, UserData]:
    return {kind: pkgutil.resolve_name(name)(home) for kind, name in _CLASSES.items()}
