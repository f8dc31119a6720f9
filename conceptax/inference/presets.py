"""Relatedness by name."""

import os
from functools import cache
from pathlib import Path

from conceptax.datasets.files import PathLike
from conceptax.datasets.kb_sources import PACKAGE_DATA
from conceptax.datasets.user_features import Vectors
from conceptax.errors import InputError, require
from conceptax.inference.relatedness import Relatedness
from conceptax.inference.relatedness_fit import load_relatedness
from conceptax.models import relatedness as models
from conceptax.models.pairs import RelatednessModel

type RelatednessLike = PathLike | RelatednessModel | Relatedness

DEFAULT = "learned"
LEARNED_FILE = PACKAGE_DATA / "learned.arrow"
_CHOICES = "none, all, threshold:CUTOFF, pmi:CUTOFF, cosine or learned"


def as_relatedness(relatedness: RelatednessLike, vectors: Vectors | None = None) -> Relatedness:
    """Resolve a name, a plain function, or the path of a saved model, which may need `vectors`."""
    if isinstance(relatedness, Relatedness):
        return relatedness
    if not isinstance(relatedness, str | os.PathLike):
        return Relatedness(relatedness)
    if isinstance(relatedness, str) and (rule := _rule(relatedness)):
        return Relatedness(rule)
    if relatedness == "learned":
        return _learned()
    require(
        Path(relatedness).exists(),
        f"unknown relatedness {str(relatedness)!r}: choose {_CHOICES}, or name a saved model",
    )
    return load_relatedness(relatedness, vectors=vectors)


@cache
def _learned() -> Relatedness:
    return load_relatedness(LEARNED_FILE)


def _rule(text: str) -> RelatednessModel | None:
    if text in ("none", "cosine"):
        return models.no_context if text == "none" else models.cosine
    name, _, settings = text.partition(":")
    if name not in ("all", "threshold", "pmi"):
        return None
    try:
        numbers = [float(number) for number in settings.split(",")] if settings else []
        cutoff, *smoothing = [-float("inf"), *numbers] if name == "all" else numbers
        return models.Threshold(cutoff, "pmi" if name == "pmi" else "cosine", *smoothing)
    except InputError:
        raise
    except (ValueError, TypeError):
        form = "all[:SMOOTHING]" if name == "all" else f"{name}:CUTOFF[,SMOOTHING]"
        raise InputError(f"relatedness {text!r} must have the form {form}") from None
