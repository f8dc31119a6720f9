"""A relatedness model together with all that it needs to be applied."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from statistics import NormalDist
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from conceptax.datasets.documents import Document
from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.slots import Slots, arrange
from conceptax.datasets.user_features import Feature, Vectors
from conceptax.errors import InputError, require
from conceptax.inference import pair_features
from conceptax.models.pairs import Pairs, RelatednessModel, relatedness_and_power

DOCUMENT_EFFECT = "document_effect"
_PROBE_PAIRS = 1009  # a length that no parameter is likely to have
_EFFECT_DRAWS = 16

ONE_AT_A_TIME = threading.RLock()
"""Held to call users' code, or a kernel that may trace it: NumPyro's handlers share one stack."""


def draw_count(draws: Mapping[str, Any]) -> int:
    """Of thinned draws. A model without parameters has one."""
    return max((len(values) for values in draws.values()), default=1)


class Signature(NamedTuple):
    """What a model reads and samples, found by tracing it once. Kernels are compiled for each."""

    model: RelatednessModel
    features: frozenset[str]
    sites: tuple[str, ...]
    sets_power: bool
    pair_sites: tuple[str, ...]
    """Deterministic sites with a value for each pair, which a trace cannot hold."""


@dataclass(frozen=True, eq=False)
class Relatedness:
    """A model with the user's own features and vectors, and its parameters if it has any.

    Args:
        model: a function from `Pairs` to r, or to (r, τ).
        features: functions of the targets' and neighbours' names, each read as `pairs.<name>`.
        vectors: a mapping from terms to vectors, or a function that embeds a list of terms.
        nearest: in documents with positions, how many of the nearest mentions are context.
        draws: for each site that the model samples, its values along a first axis of draws.
    """

    model: RelatednessModel
    features: Mapping[str, Feature] = field(default_factory=dict)
    vectors: Vectors | None = field(default=None, repr=False)
    nearest: int | None = None
    draws: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        require(callable(self.model), f"a relatedness model is a function, not {self.model!r}")
        for name in self.features:
            require(name not in Pairs.__annotations__, f"the feature name {name!r} is taken")

    @property
    def name(self) -> str:
        unnamed = getattr(self.model, "name", type(self.model).__name__)
        return getattr(self.model, "__name__", unnamed)

    @cached_property
    def signature(self) -> Signature:
        return _signature(self.model, tuple(self.features), self.vector_size)

    @cached_property
    def vector_size(self) -> int | None:
        if self.vectors is None:
            return None
        if callable(self.vectors):
            return np.shape(self.vectors(["term"]))[-1]
        require(self.vectors, "vectors is empty")
        return np.size(next(iter(self.vectors.values())))

    def arrange(self, documents: list[Document], kb: KnowledgeBase) -> Slots:
        use_places = bool(self.signature.features & pair_features.PLACE_FEATURES)
        return arrange(documents, kb, use_places, self.nearest)

    def thinned(self, most: int) -> dict[str, np.ndarray]:
        """Evenly spaced draws, each with a value of the document effect if the model has one."""
        unfitted = sorted(set(self.signature.sites) - self.draws.keys())
        require(
            not unfitted,
            f"the model {self.name} samples {', '.join(unfitted)}; fit it with fit_relatedness",
        )
        held = min((len(values) for values in self.draws.values()), default=1)
        has_effect = DOCUMENT_EFFECT in self.signature.features
        count = min(most, max(held, _EFFECT_DRAWS if has_effect else 1))
        chosen = np.arange(count) * held // count
        draws = {name: np.asarray(self.draws[name])[chosen] for name in self.signature.sites}
        if has_effect:
            quantiles = [NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)]
            draws[DOCUMENT_EFFECT] = np.array(quantiles, np.float32)
        return draws


class _Probe(Pairs):
    """Notes which features a model reads."""

    def __init__(self, available: dict[str, Any], read: set[str]) -> None:
        super().__init__(_available=available, _read=read)

    def __getattr__(self, name: str) -> jax.Array:
        available, read = vars(self)["_available"], vars(self)["_read"]
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in available:
            if name in Pairs.__annotations__:
                raise InputError(f"the model reads pairs.{name}, so it needs vectors=")
            raise InputError(
                f"the model reads pairs.{name}; add it with features=, or use one of "
                f"{', '.join(available)}"
            )
        read.add(name)
        return available[name]


@lru_cache(maxsize=256)
def _signature(model: RelatednessModel, own: tuple[str, ...], vector_size: int | None) -> Signature:
    read: set[str] = set()
    found = []

    def probe() -> None:
        names = [*pair_features.BUILT_IN, DOCUMENT_EFFECT, *own]
        available = dict.fromkeys(names, jnp.ones(_PROBE_PAIRS))
        if vector_size is not None:
            rows = jnp.zeros(_PROBE_PAIRS, int)
            available |= {"target_row": rows, "neighbour_row": rows}
            available |= {
                "vector_cosine": available["cosine"],
                "vectors": jnp.ones((3, vector_size)),
            }
        with handlers.block(), handlers.trace() as sites, handlers.seed(rng_seed=0):
            returned = model(_Probe(available, read))
        relatedness_and_power(returned, _PROBE_PAIRS)
        for name, site in sites.items():
            require(
                site["type"] != "param",
                f"the model calls numpyro.param({name!r}); give it a prior with numpyro.sample",
            )
            require(
                name not in ("chain", "draw") and "/" not in name,
                f"a trace cannot hold a site called {name!r}; rename it",
            )
            require(
                site["type"] != "sample" or site["is_observed"] or not site["fn"].is_discrete,
                f"the model samples the discrete {name!r}; parameters must be continuous",
            )
        shapes = {
            name: jnp.shape(site["value"])
            for name, site in sites.items()
            if site["type"] == "sample" and not site["is_observed"]
        }
        for name, shape in shapes.items():
            require(
                _PROBE_PAIRS not in shape,
                f"the model samples {name!r} for each pair; parameters must be shared by all pairs",
            )
        by_pair = [name for name, site in sites.items() if _PROBE_PAIRS in jnp.shape(site["value"])]
        sets_power = isinstance(returned, tuple)
        found.append(Signature(model, frozenset(read), tuple(shapes), sets_power, tuple(by_pair)))

    with ONE_AT_A_TIME:
        jax.eval_shape(probe)
    return found[0]
