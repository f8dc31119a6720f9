"""Relatedness models: functions from `Pairs` to r, or to r and the power τ on the evidence."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike

from conceptax.errors import require
from conceptax.models.pairs import Pairs, RelatednessModel
from conceptax.models.segments import take

SMOOTHING = 2.0**-10
"""Small enough to leave Eq. (2) as it is wherever it is defined, and exact in float32."""


def no_context(pairs: Pairs) -> float:
    """No neighbour counts, which leaves Eq. (1)."""
    return 0.0


def cosine(pairs: Pairs) -> jax.Array:
    """The paper's choice: the cosine of the two terms' concept distributions, as a probability."""
    return pairs.cosine


@dataclass(frozen=True)
class Threshold:
    """Eq. (2) over the neighbours whose `feature` is at least `cutoff`.

    A kept neighbour is smoothed to (1 − smoothing) · P(c|t_l) + smoothing · P(c): pseudo-counts
    are added in proportion to P(c). That is Eq. (6) with r = 1 − smoothing.
    """

    cutoff: float = -float("inf")
    feature: str = "cosine"
    smoothing: float = SMOOTHING

    def __post_init__(self) -> None:
        require(self.cutoff < float("inf"), f"a threshold must be a number, not {self.cutoff}")
        require(0 <= self.smoothing <= 1, f"smoothing must be in [0, 1], not {self.smoothing}")

    def __call__(self, pairs: Pairs) -> jax.Array:
        return keep_above(pairs[self.feature], self.cutoff, self.smoothing)


def keep_above(score: jax.Array, cutoff: ArrayLike, smoothing: ArrayLike) -> jax.Array:
    return jnp.where(score >= cutoff, 1 - smoothing, 0.0)


# Each is roughly centred and of unit spread, so that one prior suits every coefficient. The
# constants are fixed, not estimated, so a fit means the same on any documents.
INPUTS: dict[str, Callable[[Pairs], jax.Array]] = {
    "cosine": lambda pairs: 4 * pairs.cosine - 1,
    "log_cosine": lambda pairs: jnp.log(pairs.cosine + 1e-4) / 2 + 1.5,
    "pmi": lambda pairs: jnp.maximum(pairs.pmi, -6) / 3,
    "jensen_shannon": lambda pairs: 4 * pairs.jensen_shannon - 3,
    "target_overlap": lambda pairs: 4 * pairs.target_overlap - 1,
    "neighbour_overlap": lambda pairs: 4 * pairs.neighbour_overlap - 1,
    "log_distance": lambda pairs: jnp.log(pairs.distance) / 2 - 1,
    "same_sentence": lambda pairs: pairs.same_sentence,
    "log_context_size": lambda pairs: jnp.log(pairs.context_size) - 2.5,
    "log_context_cosine": lambda pairs: jnp.log(pairs.context_cosine + 0.01),
    "target_entropy": lambda pairs: pairs.target_entropy - 2,
    "neighbour_entropy": lambda pairs: pairs.neighbour_entropy - 2,
    "log_target_count": lambda pairs: jnp.log(pairs.target_count) / 2 - 2,
    "log_neighbour_count": lambda pairs: jnp.log(pairs.neighbour_count) / 2 - 2,
}


def _normal(name: str, scale: float, **sizes: int) -> jax.Array:
    """Independent normal parameters, with a named plate for each axis."""
    if not sizes:
        return jnp.asarray(numpyro.sample(name, dist.Normal(0, scale)))
    (axis, size), *rest = sizes.items()
    with numpyro.plate(axis, size, dim=-len(sizes)):
        return _normal(name, scale, **dict(rest))


def _inputs(pairs: Pairs, names: tuple[str, ...]) -> list[jax.Array]:
    """A name outside `INPUTS` is a feature, such as the user's own, and is taken as it is."""
    return [INPUTS[name](pairs) if name in INPUTS else pairs[name] for name in names]


def _linear(name: str, inputs: jax.Array) -> jax.Array:
    weights = _normal(f"{name}_weight", 1, feature=len(inputs))
    return _normal(f"{name}_bias", 3) + weights @ inputs


def constant(pairs: Pairs) -> jax.Array:
    """One rate for every pair."""
    return jnp.asarray(numpyro.sample("rate", dist.Beta(1, 1)))


def hierarchical(pairs: Pairs) -> jax.Array:
    """One rate for each document, whose logit is normal across documents."""
    spread = numpyro.sample("spread", dist.HalfNormal(1))
    return jax.nn.sigmoid(_normal("mean", 3) + spread * pairs.document_effect)


def calibrated_cosine(pairs: Pairs) -> tuple[jax.Array, jax.Array]:
    """A logistic curve of log cosine, and a power that is a power law in the context's size."""
    log_cosine, log_size = _inputs(pairs, ("log_cosine", "log_context_size"))
    return (
        jax.nn.sigmoid(_normal("bias", 3) + _normal("slope", 3) * log_cosine),
        jnp.exp(_normal("log_power", 1) - _normal("decay", 1) * log_size),
    )


@dataclass(frozen=True)
class Logistic:
    """Bayesian logistic regression for r, and a softplus regression for τ, on named inputs."""

    inputs: tuple[str, ...] = tuple(INPUTS)

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", tuple(self.inputs))  # kernels are cached by hash

    @property
    def coords(self) -> dict[str, list[str]]:
        return {"feature": list(self.inputs)}

    def __call__(self, pairs: Pairs) -> tuple[jax.Array, jax.Array]:
        relatedness, power = self.scores(pairs)
        return jax.nn.sigmoid(relatedness), jax.nn.softplus(power)

    def scores(self, pairs: Pairs) -> tuple[jax.Array, jax.Array]:
        return self._linear_scores(jnp.stack(_inputs(pairs, self.inputs)))

    def _linear_scores(self, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        return _linear("relatedness", inputs), _linear("power", inputs)


@dataclass(frozen=True)
class TemperedCosine(Logistic):
    """The paper's rule, with both r and τ shrunk by logistic factors. It is the shipped model.

    It can never trust a neighbour more than cosine does, which lets one fit serve other KBs.
    Counts, entropies and PMI are left out, since their scales differ from one KB to the next.
    """

    inputs: tuple[str, ...] = (
        "cosine",
        "log_cosine",
        "target_overlap",
        "neighbour_overlap",
        "log_distance",
        "log_context_size",
        "log_context_cosine",
    )

    def __call__(self, pairs: Pairs) -> tuple[jax.Array, jax.Array]:
        relatedness, power = self.scores(pairs)
        return pairs.cosine * jax.nn.sigmoid(relatedness), jax.nn.sigmoid(power)


@dataclass(frozen=True)
class Network(Logistic):
    """`Logistic`, with one hidden layer beside the linear terms."""

    hidden: int = 8

    def scores(self, pairs: Pairs) -> tuple[jax.Array, jax.Array]:
        inputs = jnp.stack(_inputs(pairs, self.inputs))
        weights = _normal("hidden_weight", 0.5, unit=self.hidden, feature=len(inputs))
        units = jnp.tanh(weights @ inputs + _normal("hidden_bias", 1, unit=self.hidden)[:, None])
        extra = _normal("output_weight", 1, output=2, unit=self.hidden) @ units
        relatedness, power = self._linear_scores(inputs)
        return relatedness + extra[0], power + extra[1]


@dataclass(frozen=True)
class Embedding(Logistic):
    """`Logistic` with the cosine of the user's vectors, plus a learned low-rank similarity."""

    inputs: tuple[str, ...] = (*INPUTS, "vector_cosine")
    rank: int = 4

    def scores(self, pairs: Pairs) -> tuple[jax.Array, jax.Array]:
        size = pairs.vectors.shape[1]
        # Projecting the table first keeps the work for each pair at `rank`, not `size`.
        points = pairs.vectors @ _normal("projection", 0.5, dimension=size, rank=self.rank)
        similarity = (take(points, pairs.target_row) * take(points, pairs.neighbour_row)).sum(-1)
        relatedness, power = super().scores(pairs)
        return relatedness + similarity, power


LEARNABLE: dict[str, RelatednessModel] = {
    "constant": constant,
    "hierarchical": hierarchical,
    "calibrated-cosine": calibrated_cosine,
    "tempered-cosine": TemperedCosine(),
    "logistic": Logistic(),
    "network": Network(),
    "embedding": Embedding(),
}
