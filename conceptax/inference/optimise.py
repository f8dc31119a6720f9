"""The mode of a density, or the Gaussian nearest to it, by Adam on one batch a step.

Each step is two calls, and all they pass stays on the device: the model's gradient, which is the
only part compiled for each model, and the update.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from conceptax.errors import require
from conceptax.inference.density import Whitening
from conceptax.progress import progress_bar

_STEPS_AT_ONCE = 50
_RISING_SHARE = 0.04
# A short memory for the gradient's size, since the first gradients are far the largest.
_ADAM = optax.scale_by_adam(b2=0.99)


class Gaussian(NamedTuple):
    """In whitened coordinates. With no `log_scale` it is a point."""

    mean: Any
    log_scale: Any = None
    slant: Any = None
    """Below the diagonal, the correlations' part of the Cholesky factor."""

    def draw(self, noise: Any) -> jax.Array:
        if self.log_scale is None:
            return self.mean
        if self.slant is not None:
            noise = noise + jnp.dot(noise, jnp.tril(self.slant, -1).T, precision="highest")
        return self.mean + noise * jnp.exp(self.log_scale)

    def entropy(self) -> Any:
        return (
            0 if self.log_scale is None else (self.log_scale + np.log(2 * np.pi * np.e) / 2).sum()
        )


class _Plan(NamedTuple):
    whitening: Whitening
    rates: Any
    """One for each step."""
    seed: Any


class _State(NamedTuple):
    guide: Gaussian
    adam: Any
    noise: Any
    point: Any
    """Where the next gradient is wanted."""


@jax.jit
def _update(plan: _Plan, state: _State, value: Any, gradient: Any) -> tuple[_State, jax.Array]:
    def negative_elbo(guide: Gaussian) -> jax.Array:
        moved = plan.whitening(guide.draw(state.noise)) - state.point
        return -value - (gradient * moved).sum() - guide.entropy()

    loss, slopes = jax.value_and_grad(negative_elbo)(state.guide)
    # One batch that overflows must not end the fit.
    is_sound = jnp.isfinite(value) & jnp.isfinite(gradient).all()
    slopes = jax.tree.map(lambda each: jnp.where(is_sound, each, 0), slopes)
    changes, adam = _ADAM.update(slopes, state.adam)
    step = adam.count
    guide = optax.tree.add_scale(state.guide, -plan.rates[step - 1], changes)
    noise = state.noise
    if guide.log_scale is not None:
        key = jax.random.fold_in(jax.random.key(plan.seed), step)
        noise = jax.random.normal(key, noise.shape, noise.dtype)
    return _State(guide, adam, noise, plan.whitening(guide.draw(noise))), loss


@dataclass(frozen=True)
class Optimiser:
    gradient: Callable[[Any, int], tuple[jax.Array, jax.Array]]
    """The log density and its gradient at a point, as estimated from the round of this number."""
    rounds: int
    steps: int
    seed: int
    progress: bool

    def run(
        self, whitening: Whitening, guide: Gaussian, rate: float
    ) -> tuple[Gaussian, np.ndarray]:
        """The fitted guide and each step's loss. The rate rises briefly, then falls to 0."""
        done = (np.arange(self.steps) + 0.5) / self.steps
        rates = rate * np.minimum(done / _RISING_SHARE, np.cos(done * np.pi / 2) ** 2)
        epochs = np.tile(np.arange(self.rounds), (-(-self.steps // self.rounds), 1))
        order = np.random.default_rng(self.seed).permuted(epochs, axis=1).ravel()[: self.steps]
        plan = jax.device_put(
            _Plan(whitening, rates.astype(guide.mean.dtype), np.uint32(self.seed))
        )
        adam = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(_ADAM.init, guide))
        state = jax.device_put(_State(guide, adam, 0 * guide.mean, whitening.origin))

        history, label = [], "MAP" if guide.log_scale is None else "SVI"
        with progress_bar(label, self.steps, self.progress) as tick:
            for numbers in batched(order.tolist(), _STEPS_AT_ONCE):
                state, losses = self._advance(plan, state, numbers)
                history += jax.device_get(losses)
                tick(len(numbers))
        last = slice(-max(_STEPS_AT_ONCE, 3 * self.rounds), None)
        require(
            np.isin(order[last], order[last][np.isfinite(history[last])]).all(),
            "the fit failed: on some documents the model's log density or its gradient is not "
            "finite, as when it takes the log or the root of a feature that can be 0",
        )
        return jax.device_get(state.guide), np.array(history)

    def _advance(self, plan: _Plan, state: _State, numbers: Sequence[int]) -> tuple[_State, list]:
        losses = []
        for number in numbers:
            state, loss = _update(plan, state, *self.gradient(state.point, number))
            losses.append(loss)
        return state, losses


@jax.jit
def draws_of(guide: Gaussian, whitening: Whitening, noise: Any) -> jax.Array:
    return whitening(guide.draw(noise))
