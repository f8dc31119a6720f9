"""The two distributions that come out of Eq. (6)."""

from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.typing import ArrayLike
from numpyro.distributions import constraints
from numpyro.distributions.util import validate_sample

from conceptax.models.evidence import Matches, exclusion, log_evidence


@partial(jnp.vectorize, signature="(l),(l),(l,c)->(c)")
def _dense_evidence(relatedness: jax.Array, power: jax.Array, lift: jax.Array) -> jax.Array:
    pair, entry = jnp.indices(lift.shape).reshape(2, -1)
    return log_evidence(relatedness, power, Matches(entry, pair, lift.ravel()), lift.shape[1])


def _look_up(table: jax.Array, index: jax.Array) -> jax.Array:
    """table[..., index], with the leading axes broadcast."""
    shape = jnp.broadcast_shapes(table.shape[:-1], index.shape[:-1])
    table, index = (jnp.broadcast_to(each, shape + each.shape[-1:]) for each in (table, index))
    return jnp.take_along_axis(table, index, axis=-1)


class NeighbourLikelihood(dist.Distribution):
    """L neighbours given a concept: Π_l (r_l · P(t_l|c) + (1 − r_l) · P(t_l)).

    A value is a vector of L term numbers. This is a normalised likelihood only if `relatedness`
    was not computed from the neighbours that it is then asked about.

    Args:
        relatedness: r, of shape (..., L).
        term_given_concept: P(t|c), of shape (..., V).
        term_prior: P(t), of shape (..., V), positive wherever P(t|c) is.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {
        "relatedness": constraints.independent(constraints.unit_interval, 1),
        "term_given_concept": constraints.simplex,
        "term_prior": constraints.simplex,
    }

    def __init__(
        self,
        relatedness: ArrayLike,
        term_given_concept: ArrayLike,
        term_prior: ArrayLike,
        *,
        validate_args: bool | None = None,
    ) -> None:
        arrays = [
            jnp.asarray(each, float) for each in (relatedness, term_given_concept, term_prior)
        ]
        self.relatedness, self.term_given_concept, self.term_prior = arrays
        batch_shape = jnp.broadcast_shapes(*(array.shape[:-1] for array in arrays))
        super().__init__(batch_shape, self.relatedness.shape[-1:], validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> constraints.Constraint:
        terms = constraints.integer_interval(0, self.term_prior.shape[-1] - 1)
        return constraints.independent(terms, 1)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        relatedness = self.relatedness[..., None]
        mixture = relatedness * self.term_given_concept[..., None, :]
        mixture += (1 - relatedness) * self.term_prior[..., None, :]
        return jax.random.categorical(key, jnp.log(mixture), shape=self.shape(sample_shape))

    @validate_sample
    def log_prob(self, value: ArrayLike, intermediates: Any = None) -> jax.Array:
        terms = jnp.asarray(value)
        prior = _look_up(self.term_prior, terms)
        lift = _look_up(self.term_given_concept, terms) / jnp.where(prior > 0, prior, 1)
        evidence = _dense_evidence(self.relatedness, jnp.ones(self.event_shape), lift[..., None])
        unrelated = jnp.log(exclusion(self.relatedness)).sum(-1) + jnp.log(prior).sum(-1)
        return evidence[..., 0] + unrelated


class ConceptPosterior(dist.CategoricalLogits):
    """A term's concept in context: P(c|t) · Π_l (1 − r_l + r_l · lift_lc)^τ, normalised over c.

    It is normalised for any r, so it is the likelihood for fitting r to gold concepts.

    Args:
        prior: P(c|t), of shape (..., C).
        relatedness: r, of shape (..., L).
        lift: P(c|t_l)/P(c), of shape (..., L, C).
        power: τ, which broadcasts against `relatedness`.
    """

    def __init__(
        self,
        prior: ArrayLike,
        relatedness: ArrayLike,
        lift: ArrayLike,
        power: ArrayLike = 1.0,
        *,
        validate_args: bool | None = None,
    ) -> None:
        rates, powers = jnp.broadcast_arrays(
            jnp.asarray(relatedness, float), jnp.asarray(power, float)
        )
        evidence = _dense_evidence(rates, powers, jnp.asarray(lift, float))
        prior = jnp.asarray(prior, float)
        log_prior = jnp.log(jnp.maximum(prior, jnp.finfo(evidence.dtype).tiny))
        # A concept that the term lacks stays impossible, however much the neighbours favour it.
        logits = jnp.where(prior > 0, log_prior + evidence, jnp.finfo(evidence.dtype).min)
        super().__init__(logits, validate_args=validate_args)
