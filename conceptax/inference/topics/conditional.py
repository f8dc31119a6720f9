"""The topic probabilities of a fitted corpus's own units."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conceptax.datasets.corpus import Units
from conceptax.inference.topics.gibbs import Block, Counts
from conceptax.inference.topics.layout import Layout, columns_for, lay_out
from conceptax.inference.topics.log_table import LogTable
from conceptax.inference.topics.steps import Sizes


def conditional(
    units: Units,
    topics: np.ndarray,
    by_document: np.ndarray,
    by_word: np.ndarray,
    alpha: np.ndarray,
    beta: np.ndarray,
) -> np.ndarray:
    """Each unit's topic probabilities given all other units: the sampler's own conditional."""
    count, vocabulary = by_word.shape
    (layout,), place, _ = lay_out(units, len(by_document), vocabulary, count, 1, False)
    spare = columns_for(count) - count
    placed = np.zeros(layout.document.size, np.int32)
    placed[place] = topics
    sizes = Sizes(np.float32(by_word.sum()), np.float32(units.lengths.max()))
    padded_counts = (
        np.pad(by_document, [(0, 0), (0, spare)]),
        np.pad(by_word.T, [(0, 1), (0, spare)]),
    )
    odds = _odds(
        layout,
        placed.reshape(layout.document.shape),
        *padded_counts,
        np.pad(alpha, (0, spare)),
        beta,
        sizes,
    )
    own = np.asarray(odds).reshape(len(placed), -1)[place, :count]
    return own / own.sum(1, keepdims=True)


@jax.jit
def _odds(
    layout: Layout, topics: Any, by_document: Any, by_word: Any, alpha: Any, beta: Any, sizes: Sizes
) -> jax.Array:
    counts, table = (
        Counts(by_document, by_word, by_word.sum(0)),
        LogTable.of(by_word, beta, *sizes, exact=True),
    )
    return jax.lax.map(
        lambda each: Block(layout, each[0], each[1], counts, table, alpha).odds(),
        (jnp.arange(len(topics)), topics),
    )
