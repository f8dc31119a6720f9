"""Relatedness models: functions from `Pairs` to r, or to r and the power τ on the evidence."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from conceptax.errors import require
from conceptax.models.pairs import Pairs

SMOOTHING = 2.0**-10
"""Small enough to leave Eq. (2) as it is wherever it is defined, and exact in float32."""


def no_context(pairs: Pairs) -> float:
    """No neighbour counts, which leaves Eq. (1)."""
    return 0.0


def cosine(pairs: Pairs) -> jax.Array:
    """The paper's choice: the cosine of the two terms' concept distributions, as a probability."""
    return pairs.cosine


@dataclass(frozen=True)
class Threshold:
    """Eq. (2) over the neighbours whose `feature` is at least `cutoff`.

    A kept neighbour is smoothed to (1 − smoothing) · P(c|t_l) + smoothing · P(c): pseudo-counts
    are added in proportion to P(c). That is Eq. (6) with r = 1 − smoothing.
    """

    cutoff: float = -float("inf")
    feature: str = "cosine"
    smoothing: float = SMOOTHING

    def __post_init__(self) -> None:
        require(self.cutoff < float("inf"), f"a threshold must be a number, not {self.cutoff}")
        require(0 <= self.smoothing <= 1, f"smoothing must be in [0, 1], not {self.smoothing}")

    def __call__(self, pairs: Pairs) -> jax.Array:
        return jnp.where(pairs[self.feature] >= self.cutoff, 1 - self.smoothing, 0.0)
