"""One sweep of one chain, in two compiled steps: each shard samples, then the shards merge."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from conceptax.inference.topics.gibbs import Counts, sweep
from conceptax.inference.topics.layout import Layout
from conceptax.inference.topics.log_table import LogTable
from conceptax.models.sentence_lda import log_dirichlet_multinomial, log_rising

PROBE_WORDS = 200
"""φ is traced for the commonest words only, so that a trace does not grow with the vocabulary."""
SMALLEST_PRIOR, LARGEST_PRIOR = 1e-8, 1e4
_LEAST_LEARNED = 1e-4
"""A topic or word whose prior reached 0 could never come back."""


class Design(NamedTuple):
    """What is fixed for a whole fit, and compiled in."""

    topics: int
    exact: bool
    learn_alpha: str | None
    learn_beta: str | None
    """Each is "scalar", "vector" or None."""


class Sizes(NamedTuple):
    tokens: Any
    longest: Any


class Shared(NamedTuple):
    """What all of a chain's shards read."""

    by_word: Any
    by_topic: Any
    table: LogTable
    alpha: Any


class Own(NamedTuple):
    """What one shard keeps."""

    by_document: Any
    topics: Any


class Summands(NamedTuple):
    """What each shard adds to the merge."""

    by_word: Any
    log_probability: Any
    alpha_above: Any
    alpha_below: Any
    theta_sum: Any
    documents: Any


def _slope(start: jax.Array, steps: jax.Array) -> jax.Array:
    """ψ(start + steps) − ψ(start)."""
    steps = steps.astype(float)
    slope = jax.jvp(lambda x: log_rising(x, steps), (start,), (jnp.ones_like(start),))[1]
    return jnp.where(steps > 0, slope, 0)


def sample_shard(
    design: Design,
    layout: Layout,
    shared: Shared,
    own: Own,
    key: jax.Array,
    number: Any,
    coolness: Any,
) -> tuple[Own, Summands]:
    alpha = shared.alpha
    counts = Counts(own.by_document, shared.by_word, shared.by_topic)
    spare = jnp.pad(alpha, (0, len(shared.by_topic) - design.topics))
    counts, topics = sweep(
        layout, counts, own.topics, shared.table, spare, jax.random.fold_in(key, number), coolness
    )

    by_document = counts.by_document[:, : design.topics]
    sizes = by_document.sum(1)
    theta = (by_document + alpha) / (sizes + alpha.sum())[:, None]
    learning = design.learn_alpha is not None
    return Own(counts.by_document, topics), Summands(
        counts.by_word,
        log_dirichlet_multinomial(by_document, alpha, axis=1),
        _slope(alpha, by_document).sum(0) if learning else None,
        _slope(alpha.sum(), sizes).sum() if learning else None,
        jnp.where(sizes[:, None] > 0, theta, 0).sum(0),
        (sizes > 0).sum(),
    )


def share(
    design: Design, sizes: Sizes, by_word: jax.Array, alpha: jax.Array, beta: jax.Array
) -> Shared:
    table = LogTable.of(by_word, beta, sizes.tokens, sizes.longest, design.exact)
    return Shared(by_word, by_word.sum(0), table, alpha)


def merge(
    design: Design, sizes: Sizes, before: Shared, parts: Summands, learn: Any
) -> tuple[Shared, dict[str, jax.Array]]:
    """Add up the shards' changes, which `parts` stacks, and note what the trace keeps."""
    total = jax.tree.map(lambda stacked: stacked.sum(0), parts)
    by_word = total.by_word - (len(parts.by_word) - 1) * before.by_word
    alpha, beta = before.alpha, before.table.word_beta
    by_topic = by_word.sum(0)[: design.topics]
    beta_total = before.table.beta_total
    record = {
        "log_joint": total.log_probability + log_dirichlet_multinomial(by_word[:-1], beta, axis=0),
        "alpha": alpha,
        "beta": beta.mean(),
        "theta_mean": total.theta_sum / total.documents,
        "token_share": by_topic / sizes.tokens,
        "phi": (by_word[:-1][:PROBE_WORDS, : design.topics] + beta.reshape(-1, 1)[:PROBE_WORDS])
        / (by_topic + beta_total),
    }

    # One step a sweep of Minka's fixed-point iteration towards the likeliest prior.
    def improved(value: jax.Array, above: jax.Array, below: jax.Array, form: str) -> jax.Array:
        ratio = (above.mean() if form == "scalar" else above) / below
        return jnp.where(learn, jnp.clip(value * ratio, _LEAST_LEARNED, LARGEST_PRIOR), value)

    if design.learn_alpha:
        alpha = improved(alpha, total.alpha_above, total.alpha_below, design.learn_alpha)
    if design.learn_beta:
        above = _slope(beta.reshape(-1, 1), by_word[:-1]).sum(1)
        beta = improved(beta, above, _slope(beta_total, by_topic).sum(), design.learn_beta)
    return share(design, sizes, by_word, alpha, beta), record
