"""Reductions over the runs of a flat array that share an id."""

import jax
import jax.numpy as jnp


def take(values: jax.Array, index: jax.Array) -> jax.Array:
    """Gather without bounds checks, which cost more than the gather."""
    return values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def segment_sum(values: jax.Array, ids: jax.Array, count: int) -> jax.Array:
    """Ids of `count` and above mark padding, which is dropped."""
    return jax.ops.segment_sum(values, ids, count)


def segment_log_softmax(logits: jax.Array, ids: jax.Array, count: int) -> jax.Array:
    """Normalise each segment. Padding has the id `count`, and forms a segment of its own."""
    peak = jax.ops.segment_max(jax.lax.stop_gradient(logits), ids, count + 1)
    shifted = logits - take(peak, ids)
    total = segment_sum(jnp.exp(shifted), ids, count + 1)
    # The peak adds 1 to a segment's total, so this changes only the empty ones.
    return shifted - take(jnp.log(jnp.where(total > 0, total, 1)), ids)
