"""One sweep of one chain, in two compiled steps: each shard samples, then the shards merge."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from conceptax.datasets.corpus import Unit
from conceptax.inference.devices import on_cpu
from conceptax.inference.topics.gibbs import Counts, sweep
from conceptax.inference.topics.layout import Layout
from conceptax.inference.topics.log_table import LogTable
from conceptax.inference.topics.word_gibbs import sweep_words
from conceptax.models.sentence_lda import log_rising

PROBE_WORDS = 200
"""φ is traced for the commonest words only, so that a trace does not grow with the vocabulary."""
SMALLEST_PRIOR, LARGEST_PRIOR = 1e-8, 1e4
_LEAST_LEARNED = 1e-4
"""A topic or word whose prior reached 0 could never come back."""


class Design(NamedTuple):
    """What is fixed for a whole fit, and compiled in."""

    unit: Unit
    exact: bool
    learn_alpha: str | None
    learn_beta: str | None
    """Each is "scalar", "vector" or None."""


class Sizes(NamedTuple):
    tokens: Any
    longest: Any


class Shared(NamedTuple):
    """What all of a chain's shards read. Spare columns have an `alpha` of 0."""

    by_word: Any
    by_topic: Any
    alpha: Any
    beta: Any


class Own(NamedTuple):
    """What one shard keeps."""

    by_document: Any
    topics: Any


class Summands(NamedTuple):
    """What each shard adds to the merge."""

    by_word: Any
    by_topic: Any
    log_probability: Any
    alpha_above: Any
    alpha_below: Any
    theta_sum: Any
    documents: Any


def _slope(start: jax.Array, steps: jax.Array) -> jax.Array:
    """ψ(start + steps) − ψ(start)."""
    rising = partial(log_rising, steps=steps.astype(float))
    return jax.jvp(rising, (start,), (jnp.ones_like(start),))[1]


def sample_shard(
    design: Design,
    sizes: Sizes,
    layout: Layout,
    shared: Shared,
    own: Own,
    key: jax.Array,
    number: Any,
) -> tuple[Own, Summands]:
    alpha = shared.alpha
    counts = Counts(own.by_document, shared.by_word, shared.by_topic)
    key = jax.random.fold_in(key, number)
    if design.unit == "word":
        counts, topics = sweep_words(layout, counts, own.topics, alpha, shared.beta, key)
    else:
        table = LogTable.of(shared.by_word, shared.beta, *sizes, design.exact)
        counts, topics = sweep(layout, counts, own.topics, table, alpha, key)

    by_document = counts.by_document.astype(float)
    units = by_document.sum(1)
    theta = (by_document + alpha) / (units + alpha.sum())[:, None]
    learning = design.learn_alpha is not None
    return Own(counts.by_document, topics), Summands(
        counts.by_word,
        counts.by_topic,
        log_rising(alpha, by_document).sum() - log_rising(alpha.sum(), units).sum(),
        _slope(alpha, by_document).sum(0) if learning else None,
        _slope(alpha.sum(), units).sum() if learning else None,
        jnp.where(units[:, None] > 0, theta, 0).sum(0),
        (units > 0).sum(),
    )


def _sum_over_cells(
    term: Callable[[jax.Array, jax.Array], jax.Array], beta: jax.Array, by_word: jax.Array
) -> jax.Array:
    """Σ term(β, n_kw). A CPU takes a few words at a time, so that nothing large is written."""
    words, start = len(by_word) - 1, jnp.reshape(beta, (-1, 1))
    rows = min(words, 128) if on_cpu() else words

    def add(number: Any, total: jax.Array) -> jax.Array:
        first = jnp.minimum(number * rows, words - rows)
        is_new = first + jnp.arange(rows)[:, None] >= number * rows
        counts = jax.lax.dynamic_slice_in_dim(by_word, first, rows) * is_new
        own = jax.lax.dynamic_slice_in_dim(start, first, rows) if beta.ndim else beta
        return total + term(own, counts.astype(float))

    return jax.lax.fori_loop(0, -(-words // rows), add, jnp.zeros((rows, by_word.shape[1]))).sum()


def merge(
    design: Design, sizes: Sizes, before: Shared, parts: list[Summands]
) -> tuple[Shared, dict[str, jax.Array]]:
    """Add up the shards' changes, and note what the trace keeps. Each part stacks some shards."""
    total = jax.tree.map(lambda *stacks: sum(each.sum(0) for each in stacks), *parts)
    counted_again = sum(len(part.by_word) for part in parts) - 1
    by_word = (total.by_word - counted_again * before.by_word).astype(before.by_word.dtype)
    by_topic = total.by_topic - counted_again * before.by_topic
    alpha, beta, words = before.alpha, before.beta, len(by_word) - 1
    beta_total = jnp.broadcast_to(beta, (words,)).sum()
    tokens = by_topic.astype(float)
    log_cells = _sum_over_cells(log_rising, beta, by_word)
    probes = by_word[:-1][:PROBE_WORDS] + beta.reshape(-1, 1)[:PROBE_WORDS]
    record = {
        "log_joint": total.log_probability + log_cells - log_rising(beta_total, tokens).sum(),
        "alpha": alpha,
        "beta": beta.mean(),
        "theta_mean": total.theta_sum / total.documents,
        "token_share": tokens / sizes.tokens,
        "phi": probes / (tokens + beta_total),
    }

    # One step a sweep of Minka's fixed-point iteration towards the likeliest prior.
    def improved(value: jax.Array, above: jax.Array, below: jax.Array, form: str) -> jax.Array:
        ratio = (above.sum() / (value > 0).sum() if form == "scalar" else above) / below
        return jnp.where(value > 0, jnp.clip(value * ratio, _LEAST_LEARNED, LARGEST_PRIOR), 0)

    if design.learn_alpha:
        alpha = improved(alpha, total.alpha_above, total.alpha_below, design.learn_alpha)
    if design.learn_beta:
        above = (
            _slope(beta[:, None], by_word[:-1]).sum(1)
            if beta.ndim
            else _sum_over_cells(_slope, beta, by_word) / words
        )
        beta = improved(beta, above, _slope(beta_total, tokens).sum(), design.learn_beta)
    return Shared(by_word, by_topic, alpha, beta), record
