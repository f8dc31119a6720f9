"""What a relatedness model receives, and what it must return."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from conceptax.errors import InputError


class Pairs:
    """Named features of (target, neighbour) pairs, as vectors of one length.

    Features that the user adds are attributes too. Only those that a model reads are computed.
    A pair's relatedness must depend on that pair alone: the vectors mix documents and padding.
    """

    cosine: jax.Array
    """Of P(·|t) and P(·|t_l)."""
    pmi: jax.Array
    """log Σ_c P(c|t) P(c|t_l) / P(c)."""
    jensen_shannon: jax.Array
    """The divergence of P(·|t) and P(·|t_l), in bits."""
    target_overlap: jax.Array
    """The target's probability on concepts that the neighbour has too."""
    neighbour_overlap: jax.Array
    distance: jax.Array
    """In tokens, to the neighbour's nearest occurrence; 1 without positions."""
    same_sentence: jax.Array
    """1 or 0; 1 without sentence numbers."""
    context_size: jax.Array
    """How many neighbours the target has."""
    context_cosine: jax.Array
    """The sum of the target's cosines with them all."""
    target_entropy: jax.Array
    """Of P(·|t), in nats."""
    neighbour_entropy: jax.Array
    target_count: jax.Array
    """The denominator of Eq. (1)."""
    neighbour_count: jax.Array
    document_effect: jax.Array
    """A standard normal variable, one for each document, that fits integrate out."""
    vector_cosine: jax.Array
    """Of the user's term vectors."""
    vectors: jax.Array
    """The user's term vectors at unit length: a table, not a vector of pairs."""
    target_row: jax.Array
    """The target's row in `vectors`."""
    neighbour_row: jax.Array

    def __init__(self, **features: Any) -> None:
        vars(self).update(features)

    def __getattr__(self, name: str) -> jax.Array:
        raise AttributeError(f"pairs have no feature {name!r}, only {', '.join(vars(self))}")

    def __getitem__(self, name: str) -> jax.Array:
        return getattr(self, name)


type RelatednessModel = Callable[[Pairs], Any]
"""Returns r in [0, 1], or the tuple (r, τ). Each is a scalar or has one value a pair."""


def relatedness_and_power(returned: Any, size: int) -> tuple[jax.Array, jax.Array]:
    """Check the shape of what a model returned. r comes back with one value a pair."""
    parts = returned if isinstance(returned, tuple) else (returned, 1.0)
    if len(parts) != 2 or any(part is None for part in parts):
        raise InputError("a relatedness model must return r, or the tuple (r, power)")
    relatedness, power = (jnp.asarray(part, float) for part in parts)
    for name, values in (("r", relatedness), ("the power", power)):
        if values.shape not in ((), (size,)):
            raise InputError(
                f"the relatedness model returned {name} with shape {values.shape} for {size} "
                f"pairs; it must be a scalar or have shape ({size},), like pairs.cosine"
            )
    return jnp.broadcast_to(relatedness, (size,)), power
