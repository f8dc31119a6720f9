"""A mention's choice among its candidates and "none of these", as a conditional logit.

P(candidate i) = exp(u_i) / (1 + Σ_j exp(u_j)), and the 1 is the weight of none. The utility
u = w·x + v·tanh(Wx + b) weighs each named feature, and a small network adds how they interact.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike

from conceptax.models.segments import segment_logsumexp, segment_sum, take

WEIGHT_SCALE = 1.0
UNITS, _HIDDEN_SCALE, _OUTPUT_SCALE = 32, 0.15, 0.4


class Choices(NamedTuple):
    """Candidates in flat rows. A row of padding has the number of mentions as its mention."""

    features: ArrayLike
    """(row, feature)."""
    offset: ArrayLike
    """For each row, a part of its utility that is held fixed."""
    mention: ArrayLike
    is_gold: ArrayLike
    """For each row. The answer is none for a mention that has no gold row."""
    power: ArrayLike
    """For each mention, on its likelihood: a name's repeats are not independent evidence."""
    document: ArrayLike
    """For each mention."""


class Interactions(NamedTuple):
    """W as (feature, unit), b and v."""

    hidden: Any
    bias: Any
    output: Any

    @classmethod
    def none(cls, num_features: int) -> Self:
        return cls(*(np.zeros(shape, np.float32) for shape in [(num_features, 0), 0, 0]))

    def __call__(self, features: ArrayLike) -> jax.Array:
        inputs = jnp.dot(features, self.hidden, precision="highest") + self.bias
        return jnp.dot(jnp.tanh(inputs), self.output, precision="highest")


def linker_weights(num_features: int) -> jax.Array:
    with numpyro.plate("feature", num_features):
        return jnp.asarray(numpyro.sample("weights", dist.Normal(0, WEIGHT_SCALE)))


def linker_interactions(centre: ArrayLike, spread: ArrayLike) -> None:
    """The prior is on standardised features; the sites `hidden`, `bias` and `output` are raw."""

    def normal(name: str, *shape: int) -> jax.Array:
        return jnp.asarray(numpyro.sample(f"raw_{name}", dist.Normal().expand(shape).to_event()))

    hidden = normal("hidden", jnp.size(centre), UNITS) * _HIDDEN_SCALE / jnp.c_[spread]
    bias = normal("bias", UNITS) - jnp.dot(centre, hidden, precision="highest")
    network = Interactions(hidden, bias, normal("output", UNITS) * _OUTPUT_SCALE)
    for name, value in network._asdict().items():
        numpyro.deterministic(name, value)


def _utility_and_normaliser(
    weights: jax.Array, features: ArrayLike, offset: ArrayLike, mention: jax.Array, count: int
) -> tuple[jax.Array, jax.Array]:
    utility = jnp.dot(features, weights, precision="highest") + offset
    return utility, jax.nn.softplus(segment_logsumexp(utility, mention, count))


def choice_log_probabilities(
    weights: jax.Array, features: ArrayLike, offset: ArrayLike, mention: jax.Array, count: int
) -> jax.Array:
    """For each row."""
    utility, normaliser = _utility_and_normaliser(weights, features, offset, mention, count)
    return utility - take(jnp.append(normaliser, 0), mention)


def choice_log_likelihood(weights: jax.Array, choices: Choices) -> jax.Array:
    """For each mention; 0 for one without rows."""
    mention, count = jnp.asarray(choices.mention), jnp.shape(choices.document)[0]
    utility, normaliser = _utility_and_normaliser(
        weights, choices.features, choices.offset, mention, count
    )
    chosen = segment_sum(jnp.where(choices.is_gold, utility, 0), mention, count)
    return (chosen - normaliser) * choices.power


def linker(choices: Choices) -> None:
    """The NumPyro program for w. `JointLinker.choices` prepares its argument."""
    weights = linker_weights(jnp.shape(choices.features)[1])
    numpyro.factor("gold", choice_log_likelihood(weights, choices))
