"""Topics of new documents, with φ held fixed.

Documents are then independent, so each is sampled exactly, a unit at a time, and all of a
similar length side by side.
"""

import jax
import jax.numpy as jnp
import numpy as np
import xxhash
from scipy import sparse
from scipy.special import logsumexp

from conceptax.datasets.corpus import Tokens, Units
from conceptax.datasets.ragged import bucket, expand, offsets_of, run_starts
from conceptax.inference.devices import on_cpu
from conceptax.threads import thread_map

SWEEPS, BURN_IN = 60, 10
_UNITS_AT_ONCE = 1 << 16


def word_counts(units: Units, vocabulary: int) -> sparse.csr_array:
    """A row for each unit. Times log φ, it gives each unit's log-likelihood under each topic."""
    cells = np.ones(len(units.words), np.float32), units.words, offsets_of(units.lengths)
    return sparse.csr_array(cells, (len(units.lengths), vocabulary))


def alternate_parts(tokens: Tokens) -> np.ndarray:
    """Marks the tokens of every second sentence, or in a document of one, every second token."""
    _, lengths, document = tokens.units("sentence")
    sizes = np.bincount(document, minlength=len(tokens.document_sizes))
    sentence, place = expand(np.zeros_like(lengths), lengths)
    rank = expand(np.zeros_like(sizes), sizes)[1]
    return np.where(sizes[document][sentence] > 1, rank[sentence], place) % 2 == 1


def log_likelihood(units: Units, log_phi_by_word: np.ndarray, log_theta: np.ndarray) -> float:
    """With each unit's topic summed out."""
    counts, total = word_counts(units, len(log_phi_by_word)), 0.0
    for start in range(0, len(units.lengths), _UNITS_AT_ONCE):
        part = slice(start, start + _UNITS_AT_ONCE)
        logs = counts[part] @ log_phi_by_word + log_theta[units.document[part]]
        total += logsumexp(logs, axis=1).sum()
    return total


@jax.jit
def _sample(
    likelihood: jax.Array, alpha: jax.Array, seeds: jax.Array, length: jax.Array
) -> jax.Array:
    """The mean conditional of each unit. `likelihood` is (unit, topic, document), 0 on padding."""
    keys = jax.random.wrap_key_data(seeds, impl="threefry2x32")
    size, topics, documents = likelihood.shape
    lower = jnp.tril(jnp.ones((topics, topics)))
    column = jnp.arange(topics)[:, None]

    def sweep(number: jax.Array, state: tuple) -> tuple:
        uniform = jax.vmap(
            lambda key: jax.random.uniform(jax.random.fold_in(key, number), (size,)), out_axes=1
        )(keys)

        def visit(unit: jax.Array, state: tuple) -> tuple:
            counts, assigned, total = state
            counts -= column == assigned[unit]
            odds = (counts + alpha[:, None]) * likelihood[unit]
            cumulative = jnp.dot(lower, odds, precision="highest")
            # On padding this is one past the last topic, which is none.
            topic = (cumulative <= uniform[unit] * cumulative[-1]).sum(0, dtype=jnp.int32)
            share = odds / jnp.maximum(cumulative[-1], 1e-30) * (number >= BURN_IN)
            return (
                counts + (column == topic),
                assigned.at[unit].set(topic),
                total.at[unit].add(share.astype(total.dtype)),
            )

        return jax.lax.fori_loop(0, length, visit, state)

    start = (
        jnp.zeros((topics, documents)),
        jnp.full((size, documents), topics, jnp.int32),
        jnp.zeros_like(likelihood),
    )
    return jax.lax.fori_loop(0, SWEEPS, sweep, start)[2] / (SWEEPS - BURN_IN)


def fold_in(
    units: Units,
    documents: int,
    log_phi_by_word: np.ndarray,
    alpha: np.ndarray,
    groups: np.ndarray,
    group_count: int,
    seed: int,
) -> np.ndarray:
    """The expected number of units in each topic, summed by each unit's entry in `groups`."""
    sizes = np.bincount(units.document, minlength=documents)
    first_units, first_tokens = offsets_of(sizes), offsets_of(units.lengths)
    # Seeded by its words, so that a document's result does not depend on the others.
    texts = np.split(units.words, first_tokens[first_units[1:-1]])
    digests = np.array([xxhash.xxh3_64_intdigest(each, seed) for each in texts], np.uint64)
    seeds = digests.view(np.uint32).reshape(-1, 2)
    rooms = np.array([bucket(size, 64, ratio=4) for size in sizes.tolist()]) * (sizes > 0)
    batches = []
    for room in np.unique(rooms[rooms > 0]).tolist():
        width = min(64 if on_cpu() else 4096, max(1, (1 << 26) // (room * len(alpha))))
        alike = np.flatnonzero(rooms == room)
        alike = alike[np.argsort(sizes[alike], kind="stable")]
        batches += [
            (room, width, alike[start : start + width]) for start in range(0, len(alike), width)
        ]
    counts = word_counts(units, len(log_phi_by_word))
    totals = np.zeros((group_count, len(alpha)), np.float32)

    def run(batch: tuple[int, int, np.ndarray]) -> None:
        room, width, chosen = batch
        column, unit = expand(first_units[chosen], sizes[chosen])
        row = unit - first_units[chosen][column]
        logs = counts[unit] @ log_phi_by_word
        likelihood = np.zeros((room, len(alpha), width), np.float32)
        likelihood[row, :, column] = np.exp(np.maximum(logs - logs.max(1, keepdims=True), -50))
        keys = np.resize(seeds[chosen], (width, 2))
        shares = np.asarray(_sample(likelihood, alpha, keys, sizes[chosen].max()))[row, :, column]
        starts = np.flatnonzero(run_starts(groups[unit]))
        totals[groups[unit][starts]] = np.add.reduceat(
            shares / shares.sum(1, keepdims=True), starts
        )

    thread_map(run, batches)
    return totals
