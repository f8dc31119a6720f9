"""Gathers, and reductions over the runs of a flat array that share an id.

A GPU adds scattered floats in no fixed order, so the same seed would give different fits. There
the sums, and the gradients of gathers, are taken in fixed point, where order cannot matter.
"""

from functools import partial

import jax
import jax.numpy as jnp

# Three digits of ten bits outdo float32, and two million of them fit in an int32.
_DIGIT, _DIGITS = 2.0**10, 3


def _gather(values: jax.Array, index: jax.Array | tuple[jax.Array, ...]) -> jax.Array:
    return values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _needs_fixed_point(values: jax.Array) -> bool:
    return jax.default_backend() != "cpu" and values.dtype == jnp.float32


def take(values: jax.Array, index: jax.Array | tuple[jax.Array, ...]) -> jax.Array:
    """Gather without bounds checks, which cost more than the gather."""
    if _needs_fixed_point(values) and not isinstance(index, tuple) and index.ndim == 1:
        return repeatable_take(values, index, len(values))
    return _gather(values, index)


def segment_sum(values: jax.Array, ids: jax.Array, count: int) -> jax.Array:
    """Ids of `count` and above mark padding, which is dropped."""
    if _needs_fixed_point(values):
        return repeatable_sum(values, ids, count)
    return jax.ops.segment_sum(values, ids, count)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def repeatable_sum(values: jax.Array, ids: jax.Array, count: int) -> jax.Array:
    # Padding is often zeros that all point at one place, where they would queue.
    ids = jnp.where((values != 0).reshape(len(ids), -1).any(1), ids, count)
    sizes = jax.lax.bitcast_convert_type(jnp.abs(values), jnp.int32)
    largest = jnp.maximum(jax.ops.segment_max(sizes, ids, count), 0)
    unit = jnp.maximum(jax.lax.bitcast_convert_type(largest, jnp.float32), 1e-30)
    rest, digits = values / unit.at[ids].get(mode="fill", fill_value=1), []
    for _ in range(_DIGITS):
        digits.append(jnp.rint(rest * _DIGIT))
        rest = rest * _DIGIT - digits[-1]
    sums = jax.ops.segment_sum(jnp.stack(digits, -1).astype(jnp.int32), ids, count)
    return sum(sums[..., place] / _DIGIT ** (place + 1) for place in range(_DIGITS)) * unit


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def repeatable_take(values: jax.Array, index: jax.Array, count: int) -> jax.Array:
    return _gather(values, index)


repeatable_sum.defvjp(
    lambda values, ids, count: (repeatable_sum(values, ids, count), ids),
    lambda count, ids, slope: (slope.at[ids].get(mode="fill", fill_value=0), None),
)
repeatable_take.defvjp(
    lambda values, index, count: (_gather(values, index), index),
    lambda count, index, slope: (repeatable_sum(slope, index, count), None),
)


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
