"""The compiled posterior of Eq. (6)."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from conceptax.errors import require
from conceptax.inference.blocks import Joined, PaddedBlock
from conceptax.inference.pair_features import compute_features
from conceptax.inference.relatedness import DOCUMENT_EFFECT, Signature, draw_count
from conceptax.models.evidence import Matches, inclusion_odds, log_evidence
from conceptax.models.pairs import Pairs, RelatednessModel, relatedness_and_power
from conceptax.models.segments import segment_log_softmax, segment_sum, take


class Problem(NamedTuple):
    """All that the posterior needs but the model: it is the same for every draw and every step."""

    log_prior: Any
    entry_target: Any
    is_target: Any
    matches: Matches
    features: dict[str, Any]
    is_pair: Any


def _problem(signature: Signature, vectors: jax.Array | None, block: PaddedBlock) -> Problem:
    joined = Joined(block)
    return Problem(
        jnp.log(block.entry["prior"]),
        block.entry["slot"],
        jnp.ones(len(block.slot["total"]) - 1, bool),
        joined.matches,
        compute_features(joined, sorted(signature.features), vectors),
        block.is_pair,
    )


make_problem = jax.jit(_problem, static_argnums=0)


def pairs_of(draw: Mapping[str, Any], vectors: jax.Array | None, problem: Problem) -> Pairs:
    effect = jnp.broadcast_to(draw.get(DOCUMENT_EFFECT, 0.0), problem.is_pair.shape)
    return Pairs(**problem.features, document_effect=effect, vectors=vectors)


def apply_model(
    model: RelatednessModel, draw: Mapping[str, Any], vectors: jax.Array | None, problem: Problem
) -> tuple[jax.Array, jax.Array]:
    """r and τ, with r = 0 on padding. `draw` holds the parameters and the document effect."""
    pairs = pairs_of(draw, vectors, problem)
    # A GPU would otherwise multiply matrices with ten bits of precision.
    with jax.default_matmul_precision("highest"), handlers.block(), handlers.condition(data=draw):
        relatedness, power = relatedness_and_power(model(pairs), len(problem.is_pair))
    power = jnp.where(problem.is_pair, power, 0) if power.ndim else power
    return jnp.where(problem.is_pair, relatedness, 0), power


def log_posterior(relatedness: jax.Array, power: jax.Array, problem: Problem) -> jax.Array:
    """log P(c|T_t) for each entry."""
    evidence = log_evidence(relatedness, power, problem.matches, len(problem.log_prior))
    targets = len(problem.is_target)
    return segment_log_softmax(problem.log_prior + evidence, problem.entry_target, targets)


def faults(relatedness: jax.Array, power: jax.Array) -> jax.Array:
    """Whether any r, and whether any τ, is out of range or NaN."""
    sound = ((relatedness >= 0) & (relatedness <= 1), (power >= 0) & jnp.isfinite(power))
    return jnp.stack([~each.all() for each in sound])


def refuse_faults(found: Any, name: str) -> None:
    bad_relatedness, bad_power = np.asarray(found) > 0
    require(not bad_relatedness, f"the relatedness model {name} returned r outside [0, 1], or NaN")
    require(not bad_power, f"the relatedness model {name} returned a negative or non-finite power")


def _mean_over_draws(compute: Callable[[Mapping[str, Any]], Any], draws: Mapping[str, Any]) -> Any:
    count = draw_count(draws)
    first = {name: values[0] for name, values in draws.items()}
    if count == 1:
        return compute(first)
    total, _ = jax.lax.scan(
        lambda total, draw: (jax.tree.map(jnp.add, total, compute(draw)), None),
        jax.tree.map(lambda each: jnp.zeros(each.shape, float), jax.eval_shape(compute, first)),
        draws,
    )
    return jax.tree.map(lambda each: each / count, total)


@partial(jax.jit, static_argnums=0)
def mean_posterior(
    signature: Signature, draws: Mapping[str, Any], vectors: jax.Array | None, block: PaddedBlock
) -> tuple[jax.Array, jax.Array]:
    """P(c|T_t) for each entry, averaged over the draws, and the model's faults."""
    problem = _problem(signature, vectors, block)

    def compute(draw: Mapping[str, Any]) -> tuple[jax.Array, jax.Array]:
        relatedness, power = apply_model(signature.model, draw, vectors, problem)
        return jnp.exp(log_posterior(relatedness, power, problem)), faults(relatedness, power)

    return _mean_over_draws(compute, draws)


@partial(jax.jit, static_argnums=0)
def mean_inclusion(
    signature: Signature, draws: Mapping[str, Any], vectors: jax.Array | None, block: PaddedBlock
) -> dict[str, jax.Array]:
    """For each pair: r, τ, and P(s_l = 1) averaged over the posterior of the concept."""
    problem = _problem(signature, vectors, block)

    def compute(draw: Mapping[str, Any]) -> dict[str, jax.Array]:
        relatedness, power = apply_model(signature.model, draw, vectors, problem)
        posterior = jnp.append(jnp.exp(log_posterior(relatedness, power, problem)), 0)
        odds = inclusion_odds(relatedness, problem.matches)
        shares = take(posterior, problem.matches.entry) * odds / (1 + odds)
        return {
            "relatedness": relatedness,
            "power": jnp.broadcast_to(power, relatedness.shape),
            "inclusion": segment_sum(shares, problem.matches.pair, len(relatedness)),
        }

    return _mean_over_draws(compute, draws)
