"""MAP, SVI and NUTS for any model whose log-likelihood is a sum over documents.

The data comes as batches of one shape, stacked along a first axis. All three methods start by
finding the mode. SVI and NUTS then work in coordinates that the curvature there has whitened,
which makes them converge in few steps whatever the scale of the user's parameters.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.infer import SVI, Trace_ELBO, autoguide, init_to_median, init_to_value
from numpyro.infer.hmc import hmc
from numpyro.infer.util import constrain_fn, initialize_model, potential_energy

from conceptax.errors import require
from conceptax.progress import progress_bar
from conceptax.threads import thread_map

type Method = Literal["map", "svi", "nuts"]
type Values = Mapping[str, Any]

_MOST_WHITENED = 64
"""Past this many parameters the Hessian costs more than it saves."""
_STEPS_AT_ONCE = 50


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


class Density:
    """The log posterior density of a flat, unconstrained vector of parameters.

    Args:
        prior: a NumPyro program, without arguments, that samples every parameter.
        log_likelihood: of (values, shared, batch), one for each document in the batch.
    """

    def __init__(
        self,
        prior: Callable[[], Any],
        log_likelihood: Callable[[Values, Any, Any], jax.Array],
        key: jax.Array,
    ) -> None:
        @jax.jit  # one compilation, where running the program eagerly would take dozens
        def initial(key: jax.Array) -> Values:
            model = initialize_model(key, prior, init_strategy=init_to_median, validate_grad=False)
            return model.param_info.z

        self.start, self._unravel = ravel_pytree(initial(key))
        self._prior, self._log_likelihood = prior, log_likelihood

    def values(self, flat: jax.Array) -> Values:
        """The value at each of the program's sites."""
        with handlers.block():
            return constrain_fn(self._prior, (), {}, self._unravel(flat), return_deterministic=True)

    def log_prior(self, flat: jax.Array) -> jax.Array:
        with handlers.block():
            return -potential_energy(self._prior, (), {}, self._unravel(flat))

    def log_likelihood(self, flat: jax.Array, shared: Any, batch: Any) -> jax.Array:
        return self._log_likelihood(self.values(flat), shared, batch)

    def estimate(self, flat: jax.Array, data: Any, number: jax.Array) -> jax.Array:
        """An unbiased estimate from one batch."""
        shared, batches = data
        batch = jax.tree.map(lambda stacked: stacked[number], batches)
        return (
            self.log_prior(flat)
            + _batch_count(data) * self.log_likelihood(flat, shared, batch).sum()
        )

    def value_and_gradient(self, flat: jax.Array, data: Any) -> tuple[jax.Array, jax.Array]:
        """Exact. Batches are differentiated one by one, so memory is that of one batch."""
        count = _batch_count(data)
        parts = jax.lax.map(
            partial(jax.value_and_grad(self.estimate), flat, data), jnp.arange(count)
        )
        return parts[0].mean(), parts[1].mean(0)


def _batch_count(data: Any) -> int:
    return len(jax.tree.leaves(data[1])[0])


def fit_posterior(
    prior: Callable[[], Any],
    log_likelihood: Callable[[Values, Any, Any], jax.Array],
    shared: Any,
    batches: Any,
    settings: Settings,
    check: Callable[[Values], None] = lambda values: None,
) -> Posterior:
    """Fit by `settings.method`. `check` sees the starting values, and may raise."""
    start_key, mode_key, key = jax.random.split(jax.random.key(settings.seed), 3)
    density = Density(prior, log_likelihood, start_key)
    check(jax.jit(density.values)(density.start))
    data = jax.device_put((shared, batches))
    size = len(density.start)

    mode, losses = _optimise(density, data, density.start, jnp.ones(size), None, mode_key, settings)
    statistics: dict[str, np.ndarray] = {}
    if settings.method == "map":
        flat = np.asarray(mode)[None, None]
    else:
        scale = _whitening(density, data, mode) if size <= _MOST_WHITENED else jnp.full(size, 0.2)
        if settings.method == "svi":
            count = settings.chains * settings.draws
            draws, losses = _optimise(density, data, mode, scale, count, key, settings)
            flat = np.asarray(draws)[None]
        else:
            flat, statistics = _sample(density, data, mode, scale, key, settings)

    def describe(flat: jax.Array, data: Any) -> tuple[Values, jax.Array]:
        by_batch = jax.lax.map(partial(density.log_likelihood, flat, data[0]), data[1])
        return density.values(flat), by_batch

    draws = list(flat.reshape(-1, size))
    compiled = jax.jit(describe).lower(draws[0], data).compile()
    described = thread_map(lambda draw: jax.device_get(compiled(draw, data)), draws)
    values, pointwise = jax.tree.map(
        lambda *parts: np.reshape(parts, (*flat.shape[:2], *parts[0].shape)), *described
    )
    return Posterior(values, pointwise, statistics, losses)


def _moved(origin: jax.Array, scale: jax.Array, offset: jax.Array) -> jax.Array:
    """From whitened coordinates. `scale` is a matrix, or the diagonal of one."""
    return origin + (
        jnp.dot(offset, scale, precision="highest") if scale.ndim == 2 else offset * scale
    )


def _optimise(
    density: Density,
    data: Any,
    origin: jax.Array,
    scale: jax.Array,
    draws: int | None,
    key: jax.Array,
    settings: Settings,
) -> tuple[jax.Array, np.ndarray]:
    """Adam on one batch a step. Returns the mode, or draws of a Gaussian, and the losses."""

    def model(data: Any, number: jax.Array) -> None:
        flat_prior = dist.ImproperUniform(dist.constraints.real_vector, (), origin.shape)
        offset = jnp.asarray(numpyro.sample("offset", flat_prior))
        numpyro.factor("density", density.estimate(_moved(origin, scale, offset), data, number))

    at_origin = init_to_value(values={"offset": jnp.zeros_like(origin)})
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
    svi = SVI(model, guide, optax.adam(schedule, b2=0.99), Trace_ELBO())

    @jax.jit
    def advance(state: Any, data: Any, numbers: jax.Array) -> tuple[Any, jax.Array]:
        return jax.lax.scan(
            lambda state, number: svi.stable_update(state, data, number), state, numbers
        )

    count, generator = _batch_count(data), np.random.default_rng(settings.seed)
    epochs = np.tile(np.arange(count), (rounds * _STEPS_AT_ONCE // count + 1, 1))
    order = generator.permuted(epochs, axis=1).ravel()[: rounds * _STEPS_AT_ONCE]
    start_key, draw_key = jax.random.split(key)
    state, history = jax.jit(svi.init)(start_key, data, 0), []
    with progress_bar("SVI" if draws else "MAP", len(order), settings.progress) as tick:
        for numbers in order.reshape(rounds, -1):
            state, losses = advance(state, data, numbers)
            history.append(np.asarray(losses))
            tick(len(numbers))
    require(np.isfinite(history[-1]).any(), "the fit failed: the model's log density is not finite")

    @jax.jit
    def outcome(state: Any) -> jax.Array:
        parameters = svi.get_params(state)
        if draws is None:
            return _moved(origin, scale, guide.median(parameters)["offset"])
        return _moved(origin, scale, guide.get_posterior(parameters).sample(draw_key, (draws,)))

    return outcome(state), np.concatenate(history)


def _whitening(density: Density, data: Any, mode: jax.Array) -> jax.Array:
    """A square root of the covariance of the Laplace approximation."""

    def curvature(direction: jax.Array, data: Any) -> jax.Array:
        return jax.jvp(
            lambda flat: density.value_and_gradient(flat, data)[1], (mode,), (direction,)
        )[1]

    directions = list(np.eye(len(mode), dtype=mode.dtype))
    compiled = jax.jit(curvature).lower(directions[0], data).compile()
    hessian = np.array(thread_map(lambda each: np.asarray(compiled(each, data)), directions), float)
    strengths, axes = np.linalg.eigh(np.nan_to_num(hessian + hessian.T, posinf=0, neginf=0) / 2)
    # Away from a true mode some directions are flat or curve the wrong way.
    return jnp.asarray((axes / np.sqrt(np.maximum(np.abs(strengths), 0.1))).T, mode.dtype)


def _sample(
    density: Density,
    data: Any,
    mode: jax.Array,
    scale: jax.Array,
    key: jax.Array,
    settings: Settings,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    def potential_of(data: Any) -> Callable[[jax.Array], jax.Array]:
        def with_gradient(flat: jax.Array) -> tuple[jax.Array, jax.Array]:
            return density.value_and_gradient(flat, data)

        log_density = jax.custom_vjp(lambda flat: with_gradient(flat)[0])
        log_density.defvjp(with_gradient, lambda gradient, weight: (weight * gradient,))
        return lambda offset: -log_density(_moved(mode, scale, offset))

    initialise, transition = hmc(potential_fn_gen=potential_of, algo="NUTS")

    def start(key: jax.Array, data: Any) -> Any:
        place_key, key = jax.random.split(key)
        # Starts are wider than the posterior, as R-hat needs them to be.
        offset = jax.random.normal(place_key, mode.shape) * (1.5 if scale.ndim == 2 else 0.3)
        return initialise(offset, settings.warmup, step_size=0.5, model_args=(data,), rng_key=key)

    def step(state: Any, data: Any) -> tuple[Any, Any]:
        state = transition(state, (data,))
        return state, {
            "flat": _moved(mode, scale, state.z),
            "diverging": state.diverging,
            "energy": state.energy,
            "lp": -state.potential_energy,
            "n_steps": state.num_steps,
            "acceptance_rate": state.accept_prob,
            "step_size": state.adapt_state.step_size,
        }

    # On a CPU each chain gets a thread; an accelerator takes them all as one batch.
    keys = list(jax.random.split(key, settings.chains))
    if together := jax.default_backend() != "cpu":
        keys = [jnp.stack(keys)]
        start, step = (jax.vmap(each, (0, None)) for each in (start, step))
    begin = jax.jit(start)
    states = [begin(each, data) for each in keys]
    compiled = jax.jit(step).lower(states[0], data).compile()

    def run(state: Any, steps: int) -> tuple[Any, list[Any]]:
        records = []
        for _ in range(steps):
            state, record = compiled(state, data)
            records.append(record)
        return state, jax.device_get(records)

    total = settings.warmup + settings.draws
    histories: list[list[Any]] = [[] for _ in states]
    with progress_bar("NUTS", total, settings.progress) as tick:
        for done in range(0, total, _STEPS_AT_ONCE):
            steps = min(_STEPS_AT_ONCE, total - done)
            outcomes = thread_map(partial(run, steps=steps), states)
            states = [state for state, _ in outcomes]
            for history, (_, records) in zip(histories, outcomes, strict=True):
                history += records
            tick(steps)
    kept = {
        name: np.array([[record[name] for record in each[settings.warmup :]] for each in histories])
        for name in histories[0][0]
    }
    if together:
        kept = {name: values[0].swapaxes(0, 1) for name, values in kept.items()}
    return kept.pop("flat"), kept
