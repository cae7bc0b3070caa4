"""The failure that the race explains."""

from reame.errors import ReameError


class RaceError(ReameError):
    """The race was set up wrongly, or a contender failed."""
