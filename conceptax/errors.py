"""The error and the warning that conceptax raises about its input."""

import warnings
from pathlib import Path


class InputError(ValueError):
    """Input that cannot be used. The message names the cause; commands exit with status 2."""


class ConceptaxWarning(UserWarning):
    """Something was skipped, or a result should not be trusted as it is."""


def warn(message: str) -> None:
    """Warn from the caller's line outside this package."""
    warnings.warn(message, ConceptaxWarning, skip_file_prefixes=(str(Path(__file__).parent),))


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def check_top(top: int | None) -> None:
    require(top is None or top >= 0, f"top must be 0 (for all) or more, not {top}")
