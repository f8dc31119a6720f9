"""MAP, SVI and NUTS for any model whose log-likelihood is a sum over documents.

The data comes as batches of one shape, stacked along a first axis. All three methods start by
finding the mode. SVI and NUTS then work in coordinates that the curvature there has whitened,
which makes them converge in few steps whatever the scale of the user's parameters. With many
parameters, or a mode unlike the rest of the posterior, they work in the model's own.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from conceptax.errors import check_seed, require, warn
from conceptax.inference.density import Density, Values, Whitening
from conceptax.inference.devices import jit_for_one_core, replicated
from conceptax.inference.laplace import is_near_gaussian, settle
from conceptax.inference.nuts import sample_nuts
from conceptax.inference.optimise import Gaussian, Optimiser, draws_of
from conceptax.inference.rounds import Data, Rounds
from conceptax.threads import thread_map

type Method = Literal["map", "svi", "nuts"]

_MOST_WHITENED = 64
"""Past this many parameters the Hessian costs more than it saves."""
_ROUNDS_FOR_CURVATURE = 8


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
        require(self.learning_rate > 0, f"learning_rate must be above 0, not {self.learning_rate}")
        for name in ("steps", "chains", "warmup", "draws"):
            count = getattr(self, name)
            is_count = isinstance(count, Integral) and int(count) > 0
            require(is_count, f"{name} must be a whole number above 0, not {count!r}")
        check_seed(self.seed)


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
    density = Density(prior, log_likelihood, settings.seed)
    check(density.start_values)
    rounds, size = Rounds(shared, batches), len(density.start)
    require(
        rounds.is_resident or settings.method != "nuts",
        "NUTS reads all documents at every step, and they exceed the device's memory; use svi",
    )
    # Calls that every device joins must be made in one order.
    each_of = (lambda work, items: list(map(work, items))) if rounds.is_split else thread_map
    of_round = jit_for_one_core(partial(density.value_and_gradient, rounds=len(rounds)))

    def gradient(flat: Any, number: int) -> tuple[jax.Array, jax.Array]:
        return of_round(flat, *rounds[number])

    def evaluate(numbers: range, points: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        def at(point: np.ndarray) -> np.ndarray:
            flat = point.astype(density.start.dtype)
            parts = jax.device_get([gradient(flat, each) for each in numbers])
            return np.mean([np.append(*each) for each in parts], 0, float)

        found = np.array(each_of(at, points))
        return found[:, 0], found[:, 1:]

    run = Optimiser(gradient, len(rounds), settings.steps, settings.seed, settings.progress).run
    zeros, rate = np.zeros_like(density.start), settings.learning_rate
    point, losses = run(Whitening(density.start, zeros + 1), Gaussian(zeros), rate)
    mode = density.start + point.mean
    whitening, guide = Whitening(mode, zeros + 0.2), Gaussian(zeros, zeros + math.log(0.1))
    if size <= _MOST_WHITENED:
        every = range(len(rounds))
        some = partial(evaluate, every[:: -(-len(rounds) // _ROUNDS_FOR_CURVATURE)])
        laplace, is_mode = settle(partial(evaluate, every), some, mode)
        if settings.method == "map":
            mode = laplace.origin
            if not is_mode:
                warn("MAP found no mode, as a centred hierarchical prior has none; use svi or nuts")
        elif is_mode and is_near_gaussian(some, laplace):
            # That start is near the answer, and gradients are noisy.
            whitening, guide, rate = laplace, Gaussian(zeros, zeros, np.diag(zeros)), rate / 10
        else:
            whitening = Whitening(density.start, zeros + 0.2)
            guide = guide._replace(slant=np.diag(zeros))

    generator = np.random.default_rng(settings.seed)
    flat, statistics = mode[None, None], {}
    if settings.method == "svi":
        guide, losses = run(whitening, guide, rate)
        noise = generator.normal(size=(1, settings.chains * settings.draws, size))
        flat = np.asarray(draws_of(guide, whitening, noise.astype(mode.dtype)))
    elif settings.method == "nuts":
        keys = generator.integers(2**32, size=(settings.chains, 2), dtype=np.uint32)
        lengths = settings.warmup, settings.draws
        statistics = sample_nuts(
            density, rounds.first, whitening, keys, *lengths, settings.progress
        )
        flat = statistics.pop("flat")

    return Posterior(*_describe(density, rounds, flat, each_of), statistics, losses)


def _describe(
    density: Density, rounds: Rounds, flat: np.ndarray, each_of: Callable[..., list[Any]]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The sites' values, and every document's log-likelihood, at each draw."""

    def describe(flat: jax.Array, data: Data) -> tuple[Values, jax.Array]:
        by_round = jax.lax.map(partial(density.log_likelihood, flat, data), jnp.arange(data.rounds))
        by_batch = by_round.reshape(data.is_batch.size, -1)
        return density.values(flat), replicated(by_batch) if data.is_split else by_batch

    compiled = jit_for_one_core(describe).lower(flat[0, 0], rounds.first).compile()

    def of_piece(data: Data) -> Any:
        draws = list(flat.reshape(-1, flat.shape[2]))
        described = each_of(lambda draw: jax.device_get(compiled(draw, data)), draws)
        return jax.tree.map(
            lambda *parts: np.reshape(parts, (*flat.shape[:2], *parts[0].shape)), *described
        )

    values, pointwise = zip(*map(of_piece, rounds.pieces()), strict=True)
    return values[0], np.concatenate(pointwise, axis=2)[:, :, : rounds.batch_count]
