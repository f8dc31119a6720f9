"""MAP, SVI and NUTS for any model whose log-likelihood is a sum over documents.

The data comes as batches of one shape, stacked along a first axis. All three methods start by
finding the mode. SVI and NUTS then work in coordinates that the curvature there has whitened,
which makes them converge in few steps whatever the scale of the user's parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
from numpyro import handlers
from numpyro.infer import ELBO, SVI, autoguide, init_to_value
from numpyro.infer.util import log_density

from conceptax.errors import require
from conceptax.inference.density import Data, Density, Values, Whitening
from conceptax.inference.devices import jit_for_one_core, replicated
from conceptax.inference.nuts import sample_nuts
from conceptax.progress import progress_bar
from conceptax.threads import thread_map

type Method = Literal["map", "svi", "nuts"]

_MOST_WHITENED = 64
"""Past this many parameters the Hessian costs more than it saves."""
_STEPS_AT_ONCE = 50
_NUDGE = 0.02


@dataclass(frozen=True)
class Settings:
    method: Method
    steps: int
    learning_rate: float
    chains: int
    warmup: int
    draws: int
    seed: int
    progress: bool

    def __post_init__(self) -> None:
        require(
            self.method in ("map", "svi", "nuts"),
            f"method must be map, svi or nuts, not {self.method!r}",
        )
        for name in ("steps", "learning_rate", "chains", "warmup", "draws"):
            require(getattr(self, name) > 0, f"{name} must be above 0, not {getattr(self, name)}")


class Posterior(NamedTuple):
    """Arrays whose first axes are (chain, draw)."""

    values: dict[str, np.ndarray]
    log_likelihood: np.ndarray
    """For each batch, and each document in it."""
    statistics: dict[str, np.ndarray]
    losses: np.ndarray


def fit_posterior(
    prior: Callable[[], Any],
    log_likelihood: Callable[[Values, Any, Any], jax.Array],
    shared: Any,
    batches: Any,
    settings: Settings,
    check: Callable[[Values], None] = lambda values: None,
) -> Posterior:
    """Fit by `settings.method`. `check` sees the starting values, and may raise."""
    density = Density(prior, log_likelihood, jax.random.key(settings.seed))
    check(jax.jit(density.values)(density.start))
    data, size = Data.of(shared, batches), len(density.start)
    # Calls that every device joins must be made in one order.
    each_of = (lambda work, items: list(map(work, items))) if data.is_split else thread_map

    unscaled = Whitening(density.start, np.ones_like(density.start))
    mode, losses = _optimise(density, data, unscaled, None, settings)
    flat, statistics = mode[None, None], {}
    if settings.method != "map":
        whitening = Whitening(mode, np.full_like(mode, 0.2))
        if size <= _MOST_WHITENED:
            gradient = jit_for_one_core(density.value_and_gradient).lower(mode, data).compile()
            whitening = _whitening(
                partial(each_of, lambda at: np.asarray(gradient(at, data)[1])), mode
            )
        if settings.method == "svi":
            draws, losses = _optimise(
                density, data, whitening, settings.chains * settings.draws, settings
            )
            flat = draws[None]
        else:
            keys = np.random.default_rng(settings.seed).integers(
                2**32, size=(settings.chains, 2), dtype=np.uint32
            )
            statistics = sample_nuts(
                density, data, whitening, keys, settings.warmup, settings.draws, settings.progress
            )
            flat = statistics.pop("flat")

    def describe(flat: jax.Array, data: Data) -> tuple[Values, jax.Array]:
        by_round = jax.lax.map(partial(density.log_likelihood, flat, data), jnp.arange(data.rounds))
        by_batch = by_round.reshape(data.is_batch.size, -1)[: len(jax.tree.leaves(batches)[0])]
        return density.values(flat), replicated(by_batch) if data.is_split else by_batch

    compiled = jit_for_one_core(describe).lower(mode, data).compile()
    described = each_of(
        lambda draw: jax.device_get(compiled(draw, data)), list(flat.reshape(-1, size))
    )
    values, pointwise = jax.tree.map(
        lambda *parts: np.reshape(parts, (*flat.shape[:2], *parts[0].shape)), *described
    )
    return Posterior(values, pointwise, statistics, losses)


class _OrderedElbo(ELBO):
    """`Trace_ELBO` adds its terms in a set's order, which differs from process to process.

    Processes whose programs differ at all wait for each other for ever.
    """

    def loss(
        self, rng_key: Any, param_map: Any, model: Any, guide: Any, *args: Any, **kwargs: Any
    ) -> Any:
        of_guide, drawn = log_density(handlers.seed(guide, rng_key), args, kwargs, param_map)
        of_model, _ = log_density(handlers.replay(model, drawn), args, kwargs, param_map)
        return of_guide - of_model


def _optimise(
    density: Density,
    data: Data,
    whitening: Whitening,
    draws: int | None,
    settings: Settings,
) -> tuple[np.ndarray, np.ndarray]:
    """Adam on one batch a step. Returns the mode, or draws of a Gaussian, and the losses."""

    origin, scale = whitening

    def model(data: Any, number: jax.Array) -> None:
        flat_prior = dist.ImproperUniform(dist.constraints.real_vector, (), origin.shape)
        offset = jnp.asarray(numpyro.sample("offset", flat_prior))
        numpyro.factor("density", density(whitening(offset), data, number))

    at_origin = init_to_value(values={"offset": np.zeros_like(origin)})
    rate = settings.learning_rate
    if draws is None:
        guide = autoguide.AutoDelta(model, init_loc_fn=at_origin)
    elif scale.ndim == 2:
        guide = autoguide.AutoMultivariateNormal(model, init_loc_fn=at_origin, init_scale=1.0)
        rate /= 10  # the whitened start is near the answer, and gradients are noisy
    else:
        guide = autoguide.AutoDiagonalNormal(model, init_loc_fn=at_origin, init_scale=0.1)
    rounds = -(-settings.steps // _STEPS_AT_ONCE)
    schedule = optax.warmup_cosine_decay_schedule(0, rate, rounds * 2, rounds * _STEPS_AT_ONCE)
    # A short memory for the gradient's size, since the first gradients are far the largest.
    svi = SVI(model, guide, optax.adam(schedule, b2=0.99), _OrderedElbo())

    @jit_for_one_core
    def advance(state: Any, data: Any, numbers: jax.Array) -> tuple[Any, jax.Array]:
        return jax.lax.scan(
            lambda state, number: svi.stable_update(state, data, number), state, numbers
        )

    count, generator = data.rounds, np.random.default_rng(settings.seed)
    epochs = np.tile(np.arange(count), (rounds * _STEPS_AT_ONCE // count + 1, 1))
    order = generator.permuted(epochs, axis=1).ravel()[: rounds * _STEPS_AT_ONCE]
    state, history = (
        jax.jit(lambda data: svi.init(jax.random.key(settings.seed), data, 0))(data),
        [],
    )
    with progress_bar("SVI" if draws else "MAP", len(order), settings.progress) as tick:
        for numbers in order.reshape(rounds, -1):
            state, losses = advance(state, data, numbers)
            history.append(np.asarray(losses))
            tick(len(numbers))
    require(np.isfinite(history[-1]).any(), "the fit failed: the model's log density is not finite")

    @jax.jit
    def outcome(state: Any) -> jax.Array:
        draw_key = jax.random.fold_in(jax.random.key(settings.seed), 1)
        parameters = svi.get_params(state)
        if draws is None:
            return whitening(guide.median(parameters)["offset"])
        return whitening(guide.get_posterior(parameters).sample(draw_key, (draws,)))

    return np.asarray(outcome(state)), np.concatenate(history)


def _whitening(
    gradients: Callable[[list[np.ndarray]], list[np.ndarray]], mode: np.ndarray
) -> Whitening:
    """By the Laplace approximation. Differences of gradients are accurate enough for that."""
    nudges = _NUDGE * np.eye(len(mode), dtype=mode.dtype)
    above, below = np.split(np.array(gradients([*(mode + nudges), *(mode - nudges)]), float), 2)
    hessian = np.nan_to_num((above - below) / (2 * _NUDGE), posinf=0, neginf=0)
    strengths, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    # Away from a true mode some directions are flat or curve the wrong way.
    return Whitening(
        mode, (axes / np.sqrt(np.maximum(np.abs(strengths), 0.1))).T.astype(mode.dtype)
    )
