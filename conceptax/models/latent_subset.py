"""Naive Bayes over a latent subset of the neighbours, with the subset explicit or summed out.

Both programs take the same arguments, which `conceptax.program_inputs` prepares:

    prior               P(c|t) for the target's C concepts
    term_given_concept  P(t|c), of shape (C, V)
    term_prior          P(t), of shape (V,)
    relatedness         r for each of L neighbours
    neighbours          the L term numbers that were seen, or None to draw them
"""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike

from conceptax.models.distributions import NeighbourLikelihood


def _draw_concept(prior: ArrayLike, term_given_concept: ArrayLike) -> tuple[jax.Array, jax.Array]:
    concept = numpyro.sample(
        "concept", dist.Categorical(jnp.asarray(prior)), infer={"enumerate": "parallel"}
    )
    return concept, jnp.asarray(term_given_concept)[concept]


def latent_subset(
    prior: ArrayLike,
    term_given_concept: ArrayLike,
    term_prior: ArrayLike,
    relatedness: ArrayLike,
    neighbours: ArrayLike | None = None,
) -> jax.Array:
    """c ~ P(c|t); s_l ~ Bernoulli(r_l); t_l ~ P(t|c) if s_l, else P(t). Returns c.

    The sites are `concept`, `included` and `neighbours`.
    """
    concept, related_terms = _draw_concept(prior, term_given_concept)
    if count := jnp.shape(relatedness)[-1]:
        with numpyro.plate("neighbour", count):
            included = numpyro.sample(
                "included", dist.Bernoulli(relatedness), infer={"enumerate": "parallel"}
            )
            terms = jnp.where(jnp.expand_dims(included, -1), related_terms, term_prior)
            numpyro.sample("neighbours", dist.Categorical(terms), obs=neighbours)
    return concept


def latent_subset_marginal(
    prior: ArrayLike,
    term_given_concept: ArrayLike,
    term_prior: ArrayLike,
    relatedness: ArrayLike,
    neighbours: ArrayLike | None = None,
) -> jax.Array:
    """The same joint distribution of `concept` and `neighbours`, by Eq. (6). Returns c."""
    concept, related_terms = _draw_concept(prior, term_given_concept)
    likelihood = NeighbourLikelihood(relatedness, related_terms, term_prior)
    numpyro.sample("neighbours", likelihood, obs=neighbours)
    return concept
