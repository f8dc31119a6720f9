"""Reductions over the runs of a flat array that share an id."""

import jax
import jax.numpy as jnp


def take(values: jax.Array, index: jax.Array | tuple[jax.Array, ...]) -> jax.Array:
    """Gather without bounds checks, which cost more than the gather."""
    return values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def segment_sum(values: jax.Array, ids: jax.Array, count: int) -> jax.Array:
    """Ids of `count` and above mark padding, which is dropped."""
    return jax.ops.segment_sum(values, ids, count)


def _peak_and_rest(logits: jax.Array, ids: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """Each segment's log-sum-exp in two parts. Padding, id `count`, is one more segment."""
    peak = jax.ops.segment_max(jax.lax.stop_gradient(logits), ids, count + 1)
    total = segment_sum(jnp.exp(logits - take(peak, ids)), ids, count + 1)
    # The peak adds 1 to a segment's total, so this changes only the empty ones.
    return peak, jnp.log(jnp.where(total > 0, total, 1))


def segment_logsumexp(logits: jax.Array, ids: jax.Array, count: int) -> jax.Array:
    return jnp.add(*_peak_and_rest(logits, ids, count))[:count]


def segment_log_softmax(logits: jax.Array, ids: jax.Array, count: int) -> jax.Array:
    peak, rest = _peak_and_rest(logits, ids, count)
    return logits - take(peak, ids) - take(rest, ids)  # in this order, a large peak costs no digits
