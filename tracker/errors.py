"""Exceptions that a user can act on. The command line prints their message without a traceback."""


class InputError(ValueError):
    """An invalid file, box or option. The message is one line that names the cause and, if one exists, the remedy."""


class OutputError(InputError):
    """A file could not be written, for example because the disk is full or read-only."""


class WorkerError(InputError):
    """A worker process or a Dask cluster failed."""


class StreamError(InputError):
    """A camera or network stream stopped delivering frames."""


class DivergenceError(InputError):
    """A training loss or gradient is not finite."""


class MissingExtraError(InputError):
    """A feature requires the optional dependencies that `extra` installs."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)
        self.feature = feature
        self.extra = extra

    def __str__(self) -> str:
        return f'{self.feature} requires the {self.extra} extra. In a clone, run: pip install ".[{self.extra}]"'
