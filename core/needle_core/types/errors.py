"""Everything that the package raises."""

from collections.abc import Mapping, Sequence
from typing import Any


class NeedleError(Exception):
    """The base of every error that this package raises."""


class ModelError(NeedleError):
    """A model is damaged, unsupported or cannot be stored."""


class ModelUnavailableError(ModelError):
    """A model is not cached, and the hub refuses it or offline mode is set."""


class SchemaError(NeedleError, ValueError):
    """A tool or its schema cannot be used."""


class InputError(NeedleError, ValueError):
    """A request, option or file is malformed or past a limit."""


class TooLongError(InputError):
    """A request, with its tools and results, does not fit the model."""


class NoCallError(NeedleError, ValueError):
    """A call was required, and none may run. The message says why."""


class ExtractionError(NeedleError, ValueError):
    """A text did not yield a trustworthy value of the schema.

    Attributes:
        partial: The values that were read, right or not.
        doubtful: The paths of the fields that are missing or in doubt.
        confidence: The reading's confidence, if it has one.
    """

    def __init__(
        self,
        message: str,
        partial: Mapping[str, Any] | None = None,
        doubtful: Sequence[str] = (),
        confidence: float | None = None,
    ) -> None:
        super().__init__(message)
        self.partial, self.doubtful, self.confidence = dict(partial or {}), list(doubtful), confidence


class NoThresholdError(NeedleError):
    """The examples do not show that any threshold meets a target error rate."""


class MissingExtraError(NeedleError, ImportError):
    """A feature needs an extra that is not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(extra)

    def __str__(self) -> str:
        return f'This needs the {self.args[0]} extra. In a clone, run: pip install ".[{self.args[0]}]"'
