"""A mention's choice among its candidates and "none of these", as a conditional logit.

P(candidate i) = exp(w·x_i) / (1 + Σ_j exp(w·x_j)), and the 1 is the weight of none.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike

from conceptax.models.segments import segment_logsumexp, segment_sum

WEIGHT_SCALE = 1.0


class Choices(NamedTuple):
    """Candidates in flat rows. A row of padding has the number of mentions as its mention."""

    features: ArrayLike
    """(row, feature)."""
    mention: ArrayLike
    is_gold: ArrayLike
    """For each row. The answer is none for a mention that has no gold row."""
    document: ArrayLike
    """For each mention."""


def linker_weights(num_features: int) -> jax.Array:
    with numpyro.plate("feature", num_features):
        return jnp.asarray(numpyro.sample("weights", dist.Normal(0, WEIGHT_SCALE)))


def choice_log_likelihood(weights: jax.Array, choices: Choices) -> jax.Array:
    """For each mention; 0 for one without rows."""
    mention, count = jnp.asarray(choices.mention), jnp.shape(choices.document)[0]
    utility = jnp.dot(choices.features, weights, precision="highest")
    chosen = segment_sum(jnp.where(choices.is_gold, utility, 0), mention, count)
    return chosen - jax.nn.softplus(segment_logsumexp(utility, mention, count))


def linker(choices: Choices) -> None:
    """The NumPyro program. `JointLinker.choices` prepares its argument."""
    weights = linker_weights(jnp.shape(choices.features)[1])
    numpyro.factor("gold", choice_log_likelihood(weights, choices))
