"""A posterior density over batches of documents, on one device or split over several."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.infer import init_to_median
from numpyro.infer.util import constrain_fn, initialize_model, potential_energy

from conceptax.inference.devices import map_first_axis, sharding

type Values = Mapping[str, Any]


class Data(NamedTuple):
    """Batches as (round, device, ...): in one round, each device works on its own batch."""

    shared: Any
    batches: Any
    is_batch: Any
    """False for the copies that fill the last round."""

    @classmethod
    def of(cls, shared: Any, batches: Any) -> Self:
        count, devices = len(jax.tree.leaves(batches)[0]), jax.devices()
        if len(devices) == 1 or (count < len(devices) and jax.process_count() == 1):
            alone = jax.tree.map(lambda each: each[:, None], batches)
            return jax.device_put(cls(shared, alone, np.ones((count, 1), bool)))
        numbers = np.arange(count + -count % len(devices)).reshape(-1, len(devices))

        def place(array: Any, *axes: str | None) -> jax.Array:
            return jax.make_array_from_callback(
                array.shape, sharding(devices, *axes), array.__getitem__
            )

        return cls(
            jax.tree.map(lambda each: place(np.asarray(each)), shared),
            jax.tree.map(
                lambda each: place(np.asarray(each)[numbers % count], None, "device"), batches
            ),
            place(numbers < count),
        )

    @property
    def rounds(self) -> int:
        return self.is_batch.shape[0]

    @property
    def is_split(self) -> bool:
        return self.is_batch.shape[1] > 1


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

        start, self._unravel = ravel_pytree(initial(key))
        self.start = np.asarray(start)
        self._prior, self._log_likelihood = prior, log_likelihood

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
        self, flat: jax.Array, data: Data, number: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """Exact, or an unbiased estimate from one round.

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
            parts = data.rounds * by_device(number)
        total = parts.sum(0) + packed(self.log_prior)
        return total[-1], total[:-1]

    def __call__(self, flat: jax.Array, data: Data, number: jax.Array | None = None) -> jax.Array:
        """The value alone, for NumPyro to differentiate."""
        value, gradient = self.value_and_gradient(jax.lax.stop_gradient(flat), data, number)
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
