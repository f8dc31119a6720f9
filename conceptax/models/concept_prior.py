"""What the counts alone say about a term."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike


def concept_prior(counts: ArrayLike) -> jax.Array:
    """Draw P(·|t) ~ Dirichlet(counts), at the site `concept_probabilities`.

    `counts` are the numerators of Eq. (1) for the term's own concepts, so the mean is Eq. (1),
    and a term seen twice is less certain than one seen 10,000 times.
    """
    return jnp.asarray(
        numpyro.sample("concept_probabilities", dist.Dirichlet(jnp.asarray(counts, float)))
    )
