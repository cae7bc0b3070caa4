"""What this machine has to offer."""

from reame.host.cores import usable_cores

__all__ = ["usable_cores"]
