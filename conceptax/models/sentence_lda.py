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
    Stirling's series for the difference itself, three steps up, where the series is accurate.
    """
    low = start + 3
    high, end = low + steps, start + steps

    def correction(x: jax.Array) -> jax.Array:
        inverse = 1 / x
        return inverse * (1 / 12 - inverse**2 / 360)

    series = (high - 0.5) * jnp.log1p(steps / low) + steps * (jnp.log(low / unit) - 1)
    first_three = jnp.log(end * (end + 1) * (end + 2)) - jnp.log(start * (start + 1) * (start + 2))
    return series + (correction(high) - correction(low)) - first_three


def log_dirichlet_multinomial(counts: jax.Array, concentration: jax.Array, axis: int) -> jax.Array:
    """The log probability of sequences with these counts along `axis`, summed over the other."""
    prior = jnp.broadcast_to(concentration, counts.shape[axis : axis + 1])
    cells = log_rising(jnp.expand_dims(prior, 1 - axis), counts.astype(float))
    return cells.sum() - log_rising(prior.sum(), counts.sum(axis).astype(float)).sum()
