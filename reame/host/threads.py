"""The threads that engines start. Closing an engine waits for them, so none of them may close one itself."""

import threading
from collections.abc import Callable
from weakref import WeakSet

_OWN: WeakSet[threading.Thread] = WeakSet()


def own_thread(name: str, target: Callable[..., object], *args: object) -> threading.Thread:
    """It is not yet started."""
    _OWN.add(thread := threading.Thread(target=target, args=args, name=name, daemon=True))
    return thread


def adopt_this_thread() -> None:
    """For a pool's `initializer`."""
    _OWN.add(threading.current_thread())


def on_own_thread() -> bool:
    return threading.current_thread() in _OWN
