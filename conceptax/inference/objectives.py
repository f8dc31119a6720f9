"""Each document's log-likelihood under a relatedness model, through Eq. (6)."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conceptax.errors import require
from conceptax.inference.posterior import apply_model, log_posterior
from conceptax.inference.relatedness import DOCUMENT_EFFECT, Signature
from conceptax.inference.training_data import Batch
from conceptax.models.evidence import exclusion, log_evidence
from conceptax.models.segments import segment_logsumexp, segment_sum, take

type Objective = Callable[[jax.Array, jax.Array, Batch], jax.Array]

_LEAST_LIKELIHOOD = 1e-30
_BLIND_TO_NEIGHBOUR = {"context_size", "target_entropy", "target_count", DOCUMENT_EFFECT}
# An even grid, since a long document's likelihood is too peaked for Gauss-Hermite nodes.
_EFFECT_GRID = np.linspace(-4, 4, 33, dtype=np.float32)


def of_labels(relatedness: jax.Array, power: jax.Array, batch: Batch) -> jax.Array:
    """The log of the posterior probability of the right answers. Valid for any r and τ."""
    posterior = jnp.exp(log_posterior(relatedness, power, batch.problem))
    shares = batch.credit * take(posterior, batch.credit_entry)
    right = segment_sum(shares, batch.credit_observation, len(batch.observation_document))
    logs = jnp.log(right + _LEAST_LIKELIHOOD)
    return segment_sum(logs, batch.observation_document, len(batch.is_document))


def of_neighbours(relatedness: jax.Array, power: jax.Array, batch: Batch) -> jax.Array:
    """The marginal likelihood of a target's neighbours, relative to drawing them from P(t)."""
    problem, targets = batch.problem, len(batch.target_document)
    evidence = log_evidence(relatedness, power, problem.matches, len(problem.log_prior))
    logs = segment_logsumexp(problem.log_prior + evidence, problem.entry_target, targets)
    logs += segment_sum(jnp.log(exclusion(relatedness)), batch.pair_target, targets)
    return segment_sum(
        jnp.where(problem.is_target, logs, 0), batch.target_document, len(batch.is_document)
    )


def require_valid_marginal(signature: Signature) -> None:
    """Eq. (6) is a normalised likelihood only where r ignores which term the neighbour is."""
    advice = "fit it to labels, or to simulate_documents(kb)"
    seen = ", ".join(sorted(signature.features - _BLIND_TO_NEIGHBOUR))
    require(not seen, f"marginal likelihood is not valid for a model that reads {seen}; {advice}")
    require(not signature.sets_power, f"marginal likelihood is not valid with a power; {advice}")


def document_log_likelihood(
    signature: Signature,
    objective: Objective,
    values: Mapping[str, Any],
    vectors: jax.Array | None,
    batch: Batch,
) -> jax.Array:
    """For each document in the batch, with its own effect integrated out; 0 for padding."""

    def given(effect: Any) -> jax.Array:
        draw = {**values, DOCUMENT_EFFECT: effect}
        return objective(*apply_model(signature.model, draw, vectors, batch.problem), batch)

    if DOCUMENT_EFFECT not in signature.features:
        return given(0.0)
    log_weights = jax.nn.log_softmax(-(_EFFECT_GRID**2) / 2)
    return jax.nn.logsumexp(jax.vmap(given, out_axes=1)(_EFFECT_GRID) + log_weights, axis=1)
