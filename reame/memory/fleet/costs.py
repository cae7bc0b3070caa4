"""Whether reading KV from the store is faster than computing it, by the times measured for both."""

from collections import deque

# To ask what is there, to ask what lies beyond that, and to read.
_ROUND_TRIPS = 3
# Fewer would time the pass, and not its tokens.
_FEWEST_TOKENS = 32
_LEARNING_RATE = 0.5


class Costs:
    def __init__(self, token_seconds: float) -> None:
        self._token_seconds = token_seconds
        self._byte_seconds = 0.0
        self._round_trips: deque[float] = deque([0.0], maxlen=4)

    def fetching(self, size: int = 0) -> float:
        """Seconds. The best recent round trip counts, since a busy node is slow to notice an answer."""
        return _ROUND_TRIPS * min(self._round_trips) + size * self._byte_seconds

    def is_worth(self, tokens: int, size: int = 0) -> bool:
        return self.fetching(size) < tokens * self._token_seconds

    def computed(self, tokens: int, seconds: float) -> None:
        if tokens >= _FEWEST_TOKENS:
            self._token_seconds += _LEARNING_RATE * (seconds / tokens - self._token_seconds)

    def pinged(self, seconds: float) -> None:
        self._round_trips.append(seconds)

    def moved(self, size: int, seconds: float) -> None:
        rate = max(0.0, seconds - min(self._round_trips)) / size
        self._byte_seconds += (_LEARNING_RATE if self._byte_seconds else 1) * (rate - self._byte_seconds)
