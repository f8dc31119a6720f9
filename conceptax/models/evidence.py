"""Eq. (6): what the neighbours say about a concept, with their inclusion summed out."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from conceptax.models.segments import segment_sum, take

LEAST_EXCLUSION = 1e-12
"""Stands for 1 − r at r = 1. Where Eq. (2) is 0/0, the result is then its limit."""


class Matches(NamedTuple):
    """The non-zero lifts P(c|t_l)/P(c), each with its concept's entry and its neighbour's pair."""

    entry: Any
    pair: Any
    lift: Any


def exclusion(relatedness: jax.Array) -> jax.Array:
    """1 − r, kept above 0 so that values and gradients stay finite."""
    return jnp.maximum(1 - relatedness, LEAST_EXCLUSION)


def inclusion_odds(relatedness: jax.Array, matches: Matches) -> jax.Array:
    """For each match, the odds that the neighbour is included, given the concept."""
    return take(relatedness / exclusion(relatedness), matches.pair) * matches.lift


def log_evidence(
    relatedness: jax.Array, power: jax.Array, matches: Matches, entries: int
) -> jax.Array:
    """For each entry, Σ_l τ_l · log((1 − r_l + r_l · lift_l) / (1 − r_l)).

    Dividing by 1 − r_l, which is the same for all of a target's concepts, makes a neighbour that
    lacks the concept add 0. `power` is τ: a scalar, or one value a pair.
    """
    factors = jnp.log1p(inclusion_odds(relatedness, matches))
    factors *= take(power, matches.pair) if power.ndim else power
    return segment_sum(factors, matches.entry, entries)
