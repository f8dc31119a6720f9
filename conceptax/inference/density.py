"""A posterior density over batches of documents, on one device or split over several."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import init_to_median
from numpyro.infer.util import constrain_fn, potential_energy

from conceptax.inference.devices import jit_for_one_call, map_first_axis
from conceptax.inference.rounds import Data

type Values = Mapping[str, Any]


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
        seed: int,
    ) -> None:
        self._prior, self._log_likelihood = prior, log_likelihood

        def start(seed: jax.Array) -> tuple[jax.Array, Values]:
            # XLA's own generator compiles in a fraction of the default's time.
            seeded = handlers.seed(prior, jax.random.key(seed, impl="unsafe_rbg"))
            sites = handlers.trace(handlers.substitute(seeded, substitute_fn=init_to_median()))
            free = {
                name: biject_to(site["fn"].support).inv(site["value"])
                for name, site in sites.get_trace().items()
                if site["type"] == "sample" and not site["is_observed"]
            }
            flat, self._unravel = ravel_pytree(free)
            return flat, self.values(flat)

        # One compilation, where running the program eagerly would take dozens.
        self.start, self.start_values = jax.device_get(jit_for_one_call(start)(np.uint32(seed)))

    def values(self, flat: jax.Array) -> Values:
        """The value at each of the program's sites."""
        with handlers.block():
            return constrain_fn(self._prior, (), {}, self._unravel(flat), return_deterministic=True)

    def log_prior(self, flat: jax.Array) -> jax.Array:
        with handlers.block():
            return -potential_energy(self._prior, (), {}, self._unravel(flat))

    def _of_round(self, of_batch: Callable[[Any], Any], data: Data, number: jax.Array) -> Any:
        return map_first_axis(of_batch, [True])(
            jax.tree.map(lambda each: each[number], data.batches)
        )

    def log_likelihood(self, flat: jax.Array, data: Data, number: jax.Array) -> jax.Array:
        """Of each document in one round's batches."""
        return self._of_round(
            partial(self._log_likelihood, self.values(flat), data.shared), data, number
        )

    def value_and_gradient(
        self, flat: jax.Array, data: Data, number: jax.Array | None = None, rounds: int = 1
    ) -> tuple[jax.Array, jax.Array]:
        """Exact, or an unbiased estimate from one round of all the `rounds`.

        Batches are differentiated one by one, so memory is that of one batch, and the value and
        the gradient travel as one vector, so devices exchange one message.
        """

        def packed(function: Callable[[jax.Array], jax.Array]) -> jax.Array:
            value, gradient = jax.value_and_grad(function)(flat)
            return jnp.append(gradient, value)

        def of_batch(batch: Any) -> jax.Array:
            return packed(
                lambda at: self._log_likelihood(self.values(at), data.shared, batch).sum()
            )

        def by_device(number: jax.Array) -> jax.Array:
            return jnp.where(
                data.is_batch[number][:, None], self._of_round(of_batch, data, number), 0
            )

        if number is None:
            parts = jax.lax.map(by_device, jnp.arange(data.rounds)).sum(0)
        else:
            parts = rounds * by_device(number)
        total = parts.sum(0) + packed(self.log_prior)
        return total[-1], total[:-1]

    def __call__(self, flat: jax.Array, data: Data) -> jax.Array:
        """The value alone, for NumPyro to differentiate."""
        value, gradient = self.value_and_gradient(jax.lax.stop_gradient(flat), data)
        return value + (gradient * (flat - jax.lax.stop_gradient(flat))).sum()


class Whitening(NamedTuple):
    """Coordinates in which the posterior is near a standard normal."""

    origin: np.ndarray
    scale: np.ndarray
    """A matrix, or the diagonal of one."""

    def __call__(self, offset: jax.Array) -> jax.Array:
        if self.scale.ndim == 1:
            return self.origin + offset * self.scale
        return self.origin + jnp.dot(offset, self.scale, precision="highest")
