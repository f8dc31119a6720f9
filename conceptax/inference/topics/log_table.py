"""log(n_kw + β) for every word and topic, so that scoring a token is only adding a row."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from conceptax.models.segments import take


class LogTable(NamedTuple):
    """Cells hold log(1 + n/β) in fixed point: integer sums are the same in any order.

    Sixteen bits halve the memory traffic, which bounds the sampler's speed, and are accurate to
    about 1e-4. The exact mode uses 32.
    """

    cells: Any
    scale: Any
    beta: Any
    """A scalar, or one for each row."""
    beta_total: Any

    @classmethod
    def of(
        cls, by_word: jax.Array, beta: jax.Array, tokens: Any, longest: Any, exact: bool
    ) -> "LogTable":
        """`tokens` bounds every count, and `longest` the length of a unit."""
        vocabulary = len(by_word) - 1
        total = jnp.broadcast_to(beta, (vocabulary,)).sum()
        largest = jnp.log1p((tokens + longest) / beta.min())
        # A unit's word terms and its length terms must both fit in an int32.
        scale = jnp.minimum(2**24 if exact else 2**16 - 2, 2.0**29 / longest) / largest
        table = cls(None, scale, jnp.append(beta, 1) if beta.ndim else beta, total)
        cells = table.encode(by_word, jnp.arange(vocabulary + 1)[:, None])
        return table._replace(cells=cells.astype(jnp.int32 if exact else jnp.uint16))

    def _beta(self, word: jax.Array) -> jax.Array:
        return take(self.beta, word) if self.beta.ndim else self.beta

    def fixed_point(self, logs: jax.Array) -> jax.Array:
        return jnp.rint(logs * self.scale).astype(jnp.int32)

    def encode(self, count: jax.Array, word: jax.Array) -> jax.Array:
        return self.fixed_point(jnp.log(1 + jnp.maximum(count, 0) * (1 / self._beta(word))))

    def decode(self, cells: jax.Array, word: jax.Array) -> jax.Array:
        """The count behind a cell, without a second cache miss. It is exact wherever that shows."""
        return jnp.rint((jnp.exp(cells * (1 / self.scale)) - 1) * self._beta(word))
