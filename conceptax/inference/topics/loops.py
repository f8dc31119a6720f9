"""The sampler's loops, in the forms that XLA runs fastest."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from conceptax.inference.devices import on_cpu
from conceptax.inference.topics.layout import GROUP, Items
from conceptax.models.segments import take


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


def inverse_cdf(odds: jax.Array, point: jax.Array, otherwise: jax.Array) -> jax.Array:
    """For each row, the column whose stretch of the cumulative odds holds the point.

    Past their sum it is `otherwise`. A group of columns is found first, since a running sum over
    a whole row is slow. A column whose odds are 0 is never chosen.
    """

    def find(odds: jax.Array, point: jax.Array) -> tuple[jax.Array, jax.Array]:
        before = jnp.cumsum(jnp.pad(odds[:, :-1], [(0, 0), (1, 0)]), axis=1)
        begun = (before <= point[:, None]) & (odds > 0)
        column = jnp.where(begun, jnp.arange(odds.shape[1], dtype=jnp.int32), 0).max(1)
        return column, point - jnp.where(begun, before, 0).max(1)

    groups = odds.reshape(len(odds), -1, GROUP)
    totals = groups.sum(2)
    group, rest = find(totals, point)
    within, _ = find(take(groups, (jnp.arange(len(odds)), group)), rest)
    return jnp.where(point < totals.sum(1), group * GROUP + within, otherwise)
