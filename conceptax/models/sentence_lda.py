"""Sentence-LDA (Jo and Oh, 2011): all the words of a sentence share one topic.

LDA is the same model with each word as its own sentence.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike
from numpyro.distributions import constraints

PADDING = -1


class SentenceMixture(dist.Distribution):
    """A sentence's words with its topic summed out: Σ_k θ_k Π_j φ_k,w_j.

    A value is a row of word numbers, padded with -1 past the sentence's length.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}
    pytree_data_fields = ("theta", "phi", "is_word")
    support = constraints.independent(constraints.integer_greater_than(PADDING), 1)

    def __init__(self, theta: jax.Array, phi: jax.Array, is_word: jax.Array) -> None:
        self.theta, self.phi, self.is_word = theta, phi, is_word
        super().__init__(is_word.shape[:-1], is_word.shape[-1:])

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        topic_key, word_key = jax.random.split(key)
        topic = dist.Categorical(self.theta).sample(topic_key, sample_shape)
        words = dist.Categorical(self.phi[topic]).sample(word_key, self.event_shape)
        return jnp.where(self.is_word, jnp.moveaxis(words, 0, -1), PADDING)

    def log_prob(self, value: ArrayLike, intermediates: Any = None) -> jax.Array:
        tiny = jnp.finfo(self.phi.dtype).tiny
        by_word = jnp.log(jnp.maximum(self.phi, tiny)).T[jnp.asarray(value)]
        by_topic = jnp.where(self.is_word[..., None], by_word, 0).sum(-2)
        return jax.nn.logsumexp(jnp.log(jnp.maximum(self.theta, tiny)) + by_topic, axis=-1)


def sentence_lda(
    document: ArrayLike,
    is_word: ArrayLike,
    num_documents: int,
    num_words: int,
    num_topics: int,
    alpha: ArrayLike = 0.1,
    beta: ArrayLike = 0.01,
    words: ArrayLike | None = None,
) -> None:
    """θ_d ~ Dirichlet(α); φ_k ~ Dirichlet(β); each sentence ~ `SentenceMixture(θ_d, φ)`.

    `Corpus.program_arguments` prepares all but `num_topics`, `alpha` and `beta`. The sites are
    `theta`, `phi` and `words`.

    Args:
        document: each sentence's document.
        is_word: of shape (sentences, longest sentence); False on padding.
        words: of the same shape, or None to draw them.
    """
    with numpyro.plate("document", num_documents):
        theta = numpyro.sample("theta", dist.Dirichlet(jnp.full(num_topics, alpha, float)))
    with numpyro.plate("topic", num_topics):
        phi = numpyro.sample("phi", dist.Dirichlet(jnp.full(num_words, beta, float)))
    with numpyro.plate("sentence", jnp.shape(document)[0]):
        mixture = SentenceMixture(
            jnp.asarray(theta)[document], jnp.asarray(phi), jnp.asarray(is_word)
        )
        numpyro.sample("words", mixture, obs=words)


def log_rising(start: jax.Array, steps: jax.Array, unit: ArrayLike = 1.0) -> jax.Array:
    """Σ_{j < steps} log((start + j) / unit), a Dirichlet-multinomial's building block.

    A difference of `gammaln`s loses whole nats in float32 at a million tokens a topic. This is
    Stirling's series for the difference itself, after the first factor, at one logarithm a cell.
    """

    def correction(x: jax.Array) -> jax.Array:
        """log Γ(x) less Stirling's formula, to 5e-6 from x = 2."""
        inverse = 1 / x
        return inverse * (1 / 12 - inverse**2 * (1 / 360 - inverse**2 / 1260))

    low, high, rest = start + 1, start + steps, steps - 1
    at_low = correction(low + 1) + (low + 0.5) * jnp.log1p(1 / low) - 1
    # What depends on `start` alone would otherwise be worked out again for every cell.
    first, slope, at_low, inverse = jax.lax.optimization_barrier(
        (jnp.log(start / unit), jnp.log(low / unit) - 1, at_low, 1 / low)
    )
    others = (high - 0.5) * jnp.log1p(jnp.maximum(rest, 0) * inverse) + rest * slope
    others += correction(jnp.maximum(high, 2)) - at_low
    return jnp.where(steps > 0, first, 0) + jnp.where(steps > 1, others, 0)
