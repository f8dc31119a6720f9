"""Fitting and predicting with the linker's conditional logit, on rows of features."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conceptax.datasets.ragged import bucket, expand, pack, padded, run_starts
from conceptax.inference.density import Values
from conceptax.inference.fitting import Posterior, Settings, fit_posterior
from conceptax.models.linker import (
    Choices,
    Interactions,
    choice_log_likelihood,
    choice_log_probabilities,
    linker_interactions,
    linker_weights,
)
from conceptax.models.segments import segment_sum

_BATCH_ROWS = 1 << 14
_FEWEST_ROWS = 1 << 10
_LEAST_SPREAD = 0.1


def _in_bucket(rows: np.ndarray, fill: int = 0, dtype: type = np.float32) -> np.ndarray:
    return padded(rows, bucket(len(rows), _FEWEST_ROWS, ratio=4), fill, dtype)


_interactions = jax.jit(Interactions.__call__)


def interaction_offsets(network: Interactions, features: np.ndarray) -> np.ndarray:
    return np.asarray(_interactions(network, _in_bucket(features)))[: len(features)]


@jax.jit
def _mean_probabilities(draws: Any, features: Any, offset: Any, mention: Any) -> jax.Array:
    def add(total: jax.Array, weights: jax.Array) -> tuple[jax.Array, None]:
        logs = choice_log_probabilities(weights, features, offset, mention, len(mention))
        return total + jnp.exp(logs), None

    return jax.lax.scan(add, jnp.zeros_like(offset), draws)[0] / len(draws)


def choice_probabilities(
    draws: np.ndarray, features: np.ndarray, offset: np.ndarray, mention: np.ndarray
) -> np.ndarray:
    """For each row, the mean over draws of the weights. A mention's rows are adjacent."""
    numbers = np.cumsum(run_starts(mention)) - 1
    offset = _in_bucket(offset)
    arguments = _in_bucket(features), offset, _in_bucket(numbers, len(offset), np.int32)
    p = np.asarray(_mean_probabilities(draws.astype(np.float32), *arguments), float)[: len(mention)]
    # Rounding must not leave "none of these" less than nothing.
    return p / np.maximum(np.bincount(numbers, p), 1)[numbers]


def fit_weights(choices: Choices, settings: Settings) -> Posterior:
    """Its `log_likelihood` has an entry for each document that has a row, in order."""
    prior = partial(linker_weights, np.shape(choices.features)[1])
    return _fit(prior, lambda values, batch: batch, choices, settings)


def fit_interactions(
    choices: Choices, is_plausible: np.ndarray, settings: Settings
) -> tuple[Posterior, Interactions]:
    """The mode of the weights and the network together. Plausible rows set the features' scale."""
    typical = np.asarray(choices.features)[is_plausible]
    centre, spread = typical.mean(0), typical.std(0) + _LEAST_SPREAD

    def prior() -> None:
        linker_weights(len(centre))
        linker_interactions(centre, spread)

    def network_of(values: Values) -> Interactions:
        return Interactions(*(values[name] for name in Interactions._fields))

    def with_network(values: Values, batch: Choices) -> Choices:
        return batch._replace(offset=network_of(values)(batch.features))

    mode = _fit(prior, with_network, choices, replace(settings, method="map"))
    network = Interactions(*(each[0, 0] for each in network_of(mode.values)))
    return mode._replace(values={"weights": mode.values["weights"]}), network


def _fit(
    prior: Callable[[], Any],
    complete: Callable[[Values, Choices], Choices],
    choices: Choices,
    settings: Settings,
) -> Posterior:
    batches, batch_of, slot_of = _in_batches(Choices(*map(np.asarray, choices)))

    def by_document(values: Values, shared: None, batch: Choices) -> jax.Array:
        by_mention = choice_log_likelihood(values["weights"], complete(values, batch))
        return segment_sum(by_mention, jnp.asarray(batch.document), int(slot_of.max()) + 1)

    posterior = fit_posterior(prior, by_document, None, batches, settings)
    return posterior._replace(log_likelihood=posterior.log_likelihood[:, :, batch_of, slot_of])


def _in_batches(choices: Any) -> tuple[Choices, np.ndarray, np.ndarray]:
    """Whole documents in a random order, in batches of one shape; and where each document went."""
    total = len(choices.mention)
    firsts = np.flatnonzero(run_starts(choices.document[choices.mention]))
    order = np.random.default_rng(0).permutation(len(firsts))
    firsts, sizes = firsts[order], np.diff(firsts, append=total)[order]
    even = -(-total // -(-total // _BATCH_ROWS)) + int(sizes.max())
    runs = list(pack([sizes], [even]))
    slots, all_rows = zip(*(expand(firsts[run], sizes[run]) for run in runs), strict=True)
    starts = [run_starts(choices.mention[rows]) for rows in all_rows]
    size, count = max(map(len, all_rows)), int(max(map(np.sum, starts)))
    batches = [
        Choices(
            padded(choices.features[rows], size, 0, np.float32),
            padded(choices.offset[rows], size, 0, np.float32),
            padded(np.cumsum(is_first) - 1, size, count, np.int32),
            padded(choices.is_gold[rows], size, False, bool),
            padded(choices.power[choices.mention[rows[is_first]]], count, 0, np.float32),
            padded(slot[is_first], count, 0, np.int32),
        )
        for slot, rows, is_first in zip(slots, all_rows, starts, strict=True)
    ]
    lengths = np.array([run.stop - run.start for run in runs])
    batch_of, slot_of = (each[np.argsort(order)] for each in expand(0 * lengths, lengths))
    return jax.tree.map(lambda *parts: np.stack(parts), *batches), batch_of, slot_of
