"""The sampler's sweep where every unit is one word, as in LDA.

The conditional of `gibbs` is then one ratio, (n_dk + α_k)(n_kw + β) / (n_k + Vβ). It needs no
logarithm, and half of all words move, so that sampler's shortcuts would only cost time.
"""

from typing import Any

import jax
import jax.numpy as jnp

from conceptax.inference.topics.gibbs import Counts
from conceptax.inference.topics.layout import Layout
from conceptax.inference.topics.loops import add_at, apart, inverse_cdf
from conceptax.models.segments import take


def sweep_words(
    layout: Layout,
    counts: Counts,
    topics: jax.Array,
    alpha: jax.Array,
    beta: jax.Array,
    key: jax.Array,
) -> tuple[Counts, jax.Array]:
    """Resample every word once, a block at a time."""
    (words,), starts = layout.pieces.word, layout.pieces.starts
    places, columns = jnp.arange(topics.shape[1]), jnp.arange(len(alpha))
    beta_total = jnp.broadcast_to(beta, (len(counts.by_word) - 1,)).sum()

    def step(counts: Counts, inputs: Any) -> tuple[Counts, jax.Array]:
        start, stop, document, topic, uniform = inputs
        word = words.at[start + places].get(mode="clip")
        is_own = topic[:, None] == columns
        others, own = apart([1 / (counts.by_topic - less + beta_total) for less in (0, 1)])
        smoothing = beta.at[word, None].get(mode="clip") if beta.ndim else beta
        odds = take(counts.by_document, document) - is_own + alpha
        odds *= take(counts.by_word, word) - is_own + smoothing
        new = inverse_cdf(odds * jnp.where(is_own, own, others), uniform)
        new = jnp.where(start + places < stop, new, topic)  # a block's padding comes last
        both, change = jnp.stack([topic, new]), jnp.array([[-1], [1]])

        def moved(table: jax.Array, row: Any) -> jax.Array:
            flat = add_at(table.ravel(), row * len(alpha) + both, change.astype(table.dtype))
            return flat.reshape(table.shape)

        return Counts(*map(moved, counts, (document, word, 0))), new

    uniform = jax.random.uniform(key, topics.shape, jnp.float32)
    return jax.lax.scan(step, counts, (starts[:-1], starts[1:], layout.document, topics, uniform))
