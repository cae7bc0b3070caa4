"""The commands that look at the machine: `doctor`, `tune` and `bench`."""

from reame.cli.host.bench import bench
from reame.cli.host.doctor import doctor
from reame.cli.host.tune import tune

__all__ = ["bench", "doctor", "tune"]
