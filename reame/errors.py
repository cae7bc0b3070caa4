"""The failures that Reame explains. Each message is fit to show to a user as it stands."""


class ReameError(Exception):
    """The base of every error that Reame raises on purpose."""


class ConfigError(ReameError):
    """A setting, or the file that holds it, is wrong."""


class ModelError(ReameError):
    """A model could not be found, downloaded, converted or loaded."""


class RequestError(ReameError, ValueError):
    """A request cannot be honoured as it is. `param` names the field at fault."""

    def __init__(self, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.param = param
        self.code = code


class GenerationError(ReameError):
    """A valid request failed while it ran, or the engine closed under it."""


class StorageError(ReameError, OSError):
    """Something could not be saved, read or erased. The cache alone never raises it into a request."""
