"""The sampler's loops, in the forms that XLA runs fastest."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conceptax.inference.devices import on_cpu
from conceptax.inference.topics.layout import Items
from conceptax.models.segments import take

_LANES, _UNROLLED = 8, 20


def apart[Arrays](arrays: Arrays) -> Arrays:
    """Stop XLA fusing across this point: a CPU loop that gathers scalars is not vectorised."""
    return jax.lax.optimization_barrier(arrays)


def add_at(total: jax.Array, index: Any, values: Any) -> jax.Array:
    """Scatter-add, dropping indices past the end."""
    return total.at[index].add(values, mode="drop", wrap_negative_indices=False)


def over_chunks(
    items: Items, block: jax.Array, size: int, visit: Callable[..., Any], carry: Any
) -> Any:
    """Visit a block's items a chunk at a time. Those of later blocks get the unit `size`."""
    start, chunk = items.starts[block], items.chunking.size

    def step(number: Any, carry: Any) -> Any:
        word, unit, copies = jax.tree.map(
            lambda each: jax.lax.dynamic_slice_in_dim(each, start + number * chunk, chunk, -1),
            (items.word, items.unit, items.copies_before),
        )
        return visit(carry, word, jnp.minimum(unit - block * size, size), copies)

    if not chunk:
        return carry
    if items.chunking.always_one:
        return step(0, carry)
    return jax.lax.fori_loop(0, (items.starts[block + 1] - start + chunk - 1) // chunk, step, carry)


def over_marked(
    marked: jax.Array, visit: Callable[[Any, jax.Array, jax.Array], Any], carry: Any
) -> Any:
    """Visit the marked places. A CPU packs them first; an accelerator is faster masking all."""
    size = len(marked)
    if not on_cpu():
        return visit(carry, jnp.arange(size), marked)
    chunk = min(-(-size // 32), 64)
    ranks = jnp.cumsum(marked, dtype=jnp.int32)
    places = jnp.zeros(size + chunk, jnp.int32)
    places = add_at(
        places, jnp.where(marked, ranks - 1, len(places)), jnp.arange(size, dtype=jnp.int32)
    )

    def step(number: jax.Array, carry: Any) -> Any:
        start = number * chunk
        is_real = start + jnp.arange(chunk) < ranks[-1]
        return visit(carry, jax.lax.dynamic_slice_in_dim(places, start, chunk), is_real)

    return jax.lax.fori_loop(0, (ranks[-1] + chunk - 1) // chunk, step, carry)


def inverse_cdf(odds: jax.Array, uniform: jax.Array) -> jax.Array:
    """For each row, a column drawn in proportion to its odds, and never one whose odds are 0.

    A running sum along a row is slow. So columns are dealt into a few lanes, a lane is drawn, and
    then a column of that lane, each with all rows side by side.
    """

    def find(options: jax.Array, point: jax.Array) -> tuple[jax.Array, jax.Array]:
        def step(state: Any, option: Any) -> Any:
            (total, chosen, before), (number, weight) = state, option
            begun = (total <= point) & (weight > 0)
            chosen, before = jnp.where(begun, number, chosen), jnp.where(begun, total, before)
            return (total + weight, chosen, before), None

        nothing, numbers = jnp.zeros_like(point), np.arange(len(options), dtype=np.int32)
        start = nothing, nothing.astype(jnp.int32), nothing
        (_, chosen, before), _ = jax.lax.scan(step, start, (numbers, options), unroll=_UNROLLED)
        return chosen, point - before

    (rows, columns), odds = odds.shape, apart(odds)
    dealt = odds.reshape(rows, -1, _LANES)
    lanes: Any = sum(dealt.swapaxes(0, 1)) if dealt.shape[1] <= _UNROLLED else dealt.sum(1)
    lanes = apart(apart(lanes).T)
    lane, rest = apart(find(lanes, uniform * sum(lanes)))
    places = jnp.arange(rows) * columns + lane + jnp.arange(0, columns, _LANES)[:, None]
    return apart(find(apart(take(odds.ravel(), places)), rest)[0] * _LANES + lane)
