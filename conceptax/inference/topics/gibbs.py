"""The collapsed Gibbs sampler. With a unit taken out of the counts,

    log p(k) = log(n_dk + α_k) + Σ_j [log(n_kw_j + β + rep_j) − log(n_k + Vβ + j)] + const

A block of units is sampled at once, each against counts that lack only its own tokens. With one
unit a block that is the exact sampler. With more, a unit does not see the moves of the others in
its block.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from conceptax.inference.topics.layout import Layout
from conceptax.inference.topics.log_table import LogTable
from conceptax.inference.topics.loops import add_at, apart, inverse_cdf, over_chunks, over_marked
from conceptax.models.segments import take
from conceptax.models.sentence_lda import log_rising


class Counts(NamedTuple):
    """The topic axis has spare columns, which stay 0. `by_word` has a last row for padding."""

    by_document: Any
    by_word: Any
    by_topic: Any


class Block:
    """The conditional of one block's units. `alpha` is 0 for the counts' spare columns."""

    def __init__(
        self,
        layout: Layout,
        number: jax.Array,
        topic: jax.Array,
        counts: Counts,
        table: LogTable,
        alpha: jax.Array,
    ) -> None:
        self.layout, self.number, self.topic, self.counts = layout, number, topic, counts
        self.table, self.alpha = table, alpha
        self.size, self.columns = len(topic), len(alpha)
        self.document = layout.document[number]
        self.length = take(layout.lengths, layout.length_class[number])
        # The words' log-likelihood in fixed point, under every other topic and under the own.
        self.others, self.own = self._add_repeats(self._add_words(self._length_terms()))

    def _length_terms(self) -> tuple[jax.Array, jax.Array]:
        """−Σ_j log(n_k + Vβ + j), less a constant."""
        totals, lengths = self.counts.by_topic, self.layout.lengths
        beta_total = self.table.beta_total

        def term(count: jax.Array, length: jax.Array) -> jax.Array:
            logs = log_rising(count + beta_total, length.astype(float), totals.max() + beta_total)
            return apart(self.table.fixed_point(-logs))

        if len(lengths) < self.size:
            others = take(term(totals, lengths[:, None]), self.layout.length_class[self.number])
        else:
            others = term(totals, self.length[:, None])
        return others, term(*apart((take(totals, self.topic) - self.length, self.length)))

    def _add_words(self, sums: Any) -> Any:
        """Σ_j log(n_kw_j + β), as if no word were repeated."""
        table, topic = self.table, jnp.append(self.topic, 0)

        def add(sums: Any, words: jax.Array, unit: jax.Array, _: None) -> Any:
            # One gather a column is many times faster on a CPU than a gather and a sum.
            rows = sum(take(table.cells, column).astype(jnp.int32) for column in words)
            cells = apart(take(table.cells.ravel(), words * self.columns + take(topic, unit)))
            own = sum(apart(table.encode(table.decode(cells, words) - 1, words)))
            return add_at(sums[0], unit, rows), add_at(sums[1], unit, own)

        return over_chunks(self.layout.pieces, self.number, self.size, add, sums)

    def _add_repeats(self, sums: Any) -> Any:
        """What rep_j changes.

        Taking a word's c copies out of the own topic and counting rep up from 0 gives the same c
        factors as counting down from n − 1.
        """
        table, topic = self.table, jnp.append(self.topic, 0)

        def add(sums: Any, word: jax.Array, unit: jax.Array, before: jax.Array) -> Any:
            counts = take(self.counts.by_word, word)
            rows = table.encode(counts + before[:, None], word[:, None]) - take(table.cells, word)
            count = apart(take(self.counts.by_word, (word, take(topic, unit)))) - 1
            own = table.encode(count - before, word) - table.encode(count, word)
            return add_at(sums[0], unit, rows), add_at(sums[1], unit, own)

        return over_chunks(self.layout.repeats, self.number, self.size, add, sums)

    def _factors(self, units: jax.Array | None) -> tuple[jax.Array, jax.Array, jax.Array]:
        """n_dk + α, the log of the words' odds against the own topic, and which topic that is."""
        topic, document, others, own = (
            each if units is None else take(each, units)
            for each in (self.topic, self.document, self.others, self.own)
        )
        is_own = topic[:, None] == jnp.arange(self.columns)
        weight = take(self.counts.by_document, document) - is_own + self.alpha
        log_odds = (others - own[:, None]) * (1 / self.table.scale)
        return weight, jnp.where(is_own, 0, log_odds), is_own

    def odds(self, units: jax.Array | None = None) -> jax.Array:
        """The conditional, up to a factor for each unit."""
        weight, log_odds, _ = self._factors(units)
        log_odds = jnp.where(self.alpha > 0, log_odds, 0)
        return weight * jnp.exp(log_odds - log_odds.max(1, keepdims=True))

    def draw(self, uniform: jax.Array) -> jax.Array:
        """New topics. A cheap bound shows that most units stay; only the rest are worked out."""

        def choose(new: jax.Array, units: jax.Array, is_real: jax.Array) -> jax.Array:
            odds, topic = self.odds(units), take(self.topic, units)
            is_own = topic[:, None] == jnp.arange(self.columns)
            elsewhere = jnp.where(is_own, 0, odds)
            point, leaving = take(uniform, units) * odds.sum(1), elsewhere.sum(1)
            chosen = jnp.where(point < leaving, inverse_cdf(elsewhere, point / leaving), topic)
            return new.at[jnp.where(is_real, units, self.size)].set(chosen, mode="drop")

        weight, log_odds, is_own = self._factors(None)
        at_most = jnp.where(is_own, 0, weight * _exp_from_above(log_odds)).sum(1)
        own_count = take(self.counts.by_document, (self.document, self.topic))
        staying = own_count - 1 + take(self.alpha, self.topic)
        may_move = (uniform * staying <= (1 - uniform) * at_most) & (self.length > 0)
        return over_marked(may_move, choose, self.topic)

    def move(self, new: jax.Array) -> tuple[Counts, jax.Array]:
        """The counts and the table's cells after the moves. Only what changes is touched."""
        counts, table, old = self.counts, self.table, self.topic
        moved, both = old != new, jnp.stack([old, new])
        change = jnp.array([[-1], [1]], jnp.int32)
        document = jnp.where(moved, self.document, len(counts.by_document))
        by_document = add_at(counts.by_document, (document, both), change)
        by_topic = add_at(
            counts.by_topic, jnp.where(moved, both, self.columns), change * self.length
        )
        padding = len(counts.by_word) - 1

        def move_chunk(tables: Any, words: jax.Array, unit: jax.Array, _: None) -> Any:
            def move_pieces(tables: Any, piece: jax.Array, is_real: jax.Array) -> Any:
                word = jnp.stack([take(column, piece) for column in words])[:, None]
                owner = jnp.minimum(take(unit, piece), self.size - 1)
                topics = jnp.stack([take(old, owner), take(new, owner)])
                row = jnp.where(is_real & (word < padding), word, padding + 1)
                by_word = add_at(tables[0], (row, topics), change.astype(tables[0].dtype))
                logs = table.encode(apart(take(by_word, (word, topics))), word)
                cells = tables[1].at[row, topics]
                return by_word, cells.set(
                    logs.astype(table.cells.dtype), mode="drop", wrap_negative_indices=False
                )

            return over_marked(take(jnp.append(moved, False), unit), move_pieces, tables)

        tables = (counts.by_word, table.cells)
        by_word, cells = over_chunks(self.layout.pieces, self.number, self.size, move_chunk, tables)
        return Counts(by_document, by_word, by_topic), cells


def _exp_from_above(x: jax.Array) -> jax.Array:
    """Within 7% above exp(x) below e^60: a float's bits interpolate 2^x between whole powers."""
    bits = jnp.clip(x, -60, 60) * np.float32(2**23 / np.log(2)) + np.float32(127.001 * 2**23)
    return jax.lax.bitcast_convert_type(bits.astype(jnp.int32), jnp.float32)


def sweep(
    layout: Layout,
    counts: Counts,
    topics: jax.Array,
    table: LogTable,
    alpha: jax.Array,
    key: jax.Array,
) -> tuple[Counts, jax.Array]:
    """Resample every unit once."""

    def step(carry: tuple[Counts, jax.Array], inputs: Any) -> tuple[Any, jax.Array]:
        (counts, cells), (number, topic, uniform) = carry, inputs
        block = Block(layout, number, topic, counts, table._replace(cells=cells), alpha)
        new = block.draw(uniform)
        return block.move(new), new

    inputs = (jnp.arange(len(topics)), topics, jax.random.uniform(key, topics.shape, jnp.float32))
    (counts, _), topics = jax.lax.scan(step, (counts, table.cells), inputs)
    return counts, topics
