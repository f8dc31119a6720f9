"""The error and the warning that conceptax raises about its input."""

import os
import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral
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


def check_seed(seed: int) -> None:
    require(
        isinstance(seed, Integral) and 0 <= seed < 2**32,
        f"seed must be a whole number from 0 to 2^32 - 1, not {seed!r}",
    )


def require_list(items: object, expected: str, advice: str = "put it in a list") -> None:
    """Refuse what would be walked by its letters, keys or headings, and so give a wrong answer."""
    if hasattr(items, "columns"):
        raise TypeError(f"expected {expected} but got a data frame; give one of its columns")
    if isinstance(items, str | bytes | os.PathLike):
        raise TypeError(f"expected {expected} but got the string {str(items)[:40]!r}; {advice}")
    if isinstance(items, Mapping) or not isinstance(items, Iterable):
        raise TypeError(f"expected {expected} but got one {type(items).__name__}; put it in a list")
